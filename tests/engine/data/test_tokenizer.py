from rnn_tui.engine.data.tokenizer import CharTokenizer


def test_normalize_prompt_substitutes_variants_and_reports_oov():
    normalized = CharTokenizer("風a，B").normalize_prompt("风Aｂ,☃")
    assert (normalized.text, normalized.unknown_chars) == ("風aB，☃", ["☃"])
    assert "风 as 風" in normalized.notes[0]
    assert "U+2603" in normalized.notes[1]
