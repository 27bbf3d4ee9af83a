import lzma

import pytest

from rnn_tui.corpora import BUNDLED_CORPORA


@pytest.mark.parametrize("corpus", BUNDLED_CORPORA.values(), ids=list(BUNDLED_CORPORA))
def test_catalog_entry_matches_its_file_and_has_a_license_notice(corpus):
    text = lzma.decompress(corpus.path.read_bytes()).decode()
    assert len(text) == corpus.char_count
    assert set(corpus.default_prompt) <= set(text)
    assert corpus.name in (corpus.path.parent.parent / "licences/README.md").read_text()
