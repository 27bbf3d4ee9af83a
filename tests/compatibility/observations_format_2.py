"""Collect, through the documented interfaces only, the outputs of what format 2 added."""

from rnn_tui.engine import (
    Sampling,
    compare_runs,
    list_branches,
    list_drafts,
    load,
    open_draft,
    open_run,
    resume,
)
from tests.compatibility.observations import (
    FIXTURE_DIRECTORY,
    TIMEOUT_SECONDS,
    collect_model_outputs,
    collect_run_outputs,
    collect_scores,
)

FORMAT_2_DIRECTORY = FIXTURE_DIRECTORY.with_name("format-2")
SCORED_TEXT = "the cat sat on a hat.\none oat ate the cat sat on a hat.\n"
TEXT_CASE = {
    "cell": "lstm",
    "format": "text",
    "layers": 2,
    "prompt": "the c",
    "scored_text": SCORED_TEXT,
}


def collect_text_outputs():
    """A network with match features and MLPs, whose snapshot is quantized."""
    run = open_run("text")
    return {
        "run": collect_run_outputs("text", TEXT_CASE),
        "model": collect_model_outputs(load("text"), TEXT_CASE),
        "config": dict(run.config),
    }


def collect_export_outputs():
    return collect_model_outputs(load(FORMAT_2_DIRECTORY / "text.safetensors"), TEXT_CASE)


def collect_labeled_outputs():
    model = load("labeled-documents")
    return {
        label: {
            "samples": list(model.sample(label=label, count=2, length=40, seed=1)),
            "scores": list(map(float, model.score("the cat\nsat", label=label))),
        }
        for label in model.labels
    }


def collect_resume_outputs():
    state = resume("paused").wait(TIMEOUT_SECONDS)
    scores = collect_scores(load("paused@latest"), SCORED_TEXT)
    return {"status": state.status, "step": state.step, "scores": scores}


def collect_sweep_outputs():
    best_name = compare_runs("grid").best.name
    return {"best_name": best_name, "val_loss": open_run(best_name).state.val_loss}


def collect_draft_outputs():
    records = [
        [record.name, record.text, record.seed, record.model.name] for record in list_drafts()
    ]
    draft = open_draft("story")
    previews = [branch.preview for branch in list_branches(draft)]
    draft.write(Sampling(), 40)  # continues the stored random stream, under the stored constraints
    return {"records": records, "previews": previews, "continued_text": draft.text}


COLLECTORS = {
    "text": collect_text_outputs,
    "export": collect_export_outputs,
    "labeled": collect_labeled_outputs,
    "sweep": collect_sweep_outputs,
    "draft": collect_draft_outputs,
    "resume": collect_resume_outputs,
}
