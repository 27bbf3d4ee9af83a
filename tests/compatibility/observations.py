"""Collect a stored run's outputs through the documented interfaces only.

Each generator in tests/fixtures calls these functions on its release to record the expected values.
The tests call them on the current code.
"""

import json
import math
import subprocess
import sys
from pathlib import Path

from rnn_tui.engine import Draft, Finder, Sampling, Unit, activations, load, open_run

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures/format-1"
STORED_DIRECTORY_NAMES = ("runs", "drafts", "app")  # in the data directory
EXECUTABLE = Path(sys.executable).with_name("rnn-tui")
TIMEOUT_SECONDS = 120
# Maximum absolute error of a log-probability after a resume. `generate_format_1.py` verifies that
# losing any one optimizer tensor causes a larger error.
RESUME_TOLERANCE = 2e-4

SIGNALS_BY_CELL = {
    "lstm": ["hidden", "cell", "input gate", "forget gate", "output gate"],
    "gru": ["hidden", "reset gate", "update gate"],
    "rnn": ["hidden"],
}
DOCUMENTED_STATE_FIELDS = ["name", "status", "step", "seconds", "val_loss", "accuracy", "pid"]


def run_command(*arguments, stdin="", check=True):
    result = subprocess.run(
        [EXECUTABLE, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
    )
    assert "Traceback" not in result.stderr, result.stderr
    if check:
        assert result.returncode == 0, result.stderr
    return result


def collect_scores(model, text):
    """Return log-probabilities, with None for NaN, which JSON cannot store."""
    return [None if math.isnan(score) else score for score in model.score(text)]


def collect_model_outputs(model, case):
    """Return the outputs that depend only on the weights, so an export gives the same."""
    prompt = case["prompt"]
    # Release 1.0.0 wrongly skipped the character substitutions in `activations` and `Draft.type`.
    fitted_prompt = model.fit(prompt).text
    score_file = Path("score-input.txt")
    score_file.write_text(case["scored_text"], encoding="utf-8")
    file_score = model.score_file(score_file)
    outputs = {
        "fitted_prompt": fitted_prompt,
        "scores": collect_scores(model, case["scored_text"]),
        "file_score": [file_score.loss, file_score.bits, file_score.chars, file_score.unknown],
        "steps": [
            [step.char, step.p, step.top]
            for step in model.generate(prompt, length=5, seed=1, alternatives=3)
        ],
        "samples": list(model.sample(prompt, count=3, length=30, seed=2)),
        "greedy_sample": list(model.sample(prompt, length=20, temperature=0)),
        "truncated_samples": list(
            model.sample(prompt, count=2, length=20, temperature=1.5, top_k=4, top_p=0.9, seed=3)
        ),
        "activations": {
            signal: activations(model, fitted_prompt, case["layers"] - 1, signal)[-1, :3].tolist()
            for signal in SIGNALS_BY_CELL[case["cell"]]
        },
    }
    if case["format"] in ("pairs", "tags"):
        outputs["predictions"] = list(model.predict(case["inputs"]))
        return outputs

    _, state = model.step(prompt[0], state=None)
    probabilities, _ = model.step(prompt[1], state=state)
    outputs["step_probabilities"] = [probabilities[character] for character in prompt[:2]]
    clamped_model = model.holding(Unit(layer=0, index=1, signal="hidden"), 2.0)
    outputs["clamped_sample"] = list(clamped_model.sample(prompt, length=20, seed=4))
    draft = Draft(model, seed=5)
    draft.type(fitted_prompt)
    draft.write(Sampling(temperature=0.8), 12)
    outputs["draft"] = draft.text
    draft.move(1)
    draft.pick(1)
    outputs["branched_draft"] = draft.text
    return outputs


def collect_run_outputs(name, case):
    """Return the outputs that need the run directory: state, metrics, checkpoints and corpus."""
    run = open_run(name)
    model = load(name)
    outputs = {
        "state": {field: getattr(run.state, field) for field in DOCUMENTED_STATE_FIELDS},
        "has_recipe": run.recipe is not None,
        "command": run.command,
        "train_history": [[point.step, point.loss] for point in run.history.train],
        "validation_history": [[point.step, point.loss] for point in run.history.held_out],
        "snapshots": run.snapshots,
        "checkpoint_scores": {
            str(checkpoint): collect_scores(load(f"{name}@{checkpoint}"), case["scored_text"])[:10]
            for checkpoint in ["latest", *run.snapshots]
        },
    }
    if case["format"] == "lines":
        outputs["known_items"] = [bool(known) for known in model.copies.known(case["inputs"])]
        outputs["novel_samples"] = list(model.sample(count=3, seed=6, novel=True))
    if case["format"] == "text":
        outputs["copy_marks"] = "".join(
            str(int(mark)) for mark in model.copies.marks(case["scored_text"])
        )
        match = Finder(model).find("position in the line")[0]
        outputs["best_unit"] = [match.unit.layer, match.unit.index, match.unit.signal]
        outputs["best_unit_strength"] = float(match.strength)
    return outputs


def collect_command_outputs(name, case):
    sample_arguments = ["sample", name, "--prompt", case["prompt"], "--seed", 7]
    json_lines = run_command(*sample_arguments, "--length", 3, "--json").stdout.splitlines()
    outputs = {
        "sample": run_command(*sample_arguments, "--length", 30).stdout,
        "sample_json": [json.loads(line) for line in json_lines],
        "score_json": json.loads(
            run_command("score", name, "-", "--json", stdin=case["scored_text"]).stdout
        ),
    }
    if case["format"] in ("pairs", "tags"):
        outputs["predict"] = run_command("predict", name, stdin="\n".join(case["inputs"])).stdout
    return outputs
