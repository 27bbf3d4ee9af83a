"""Tokenizing a corpus and checking that it can be trained, for a new run or for a preview."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from rnn_tui.engine import gpus, hardware
from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.corpus_builder import build_corpus
from rnn_tui.engine.data.corpus_input import MEMORY_FILES, CorpusInput, InMemoryCorpus
from rnn_tui.engine.data.corpus_reader import open_corpus
from rnn_tui.engine.data.inspection import CorpusInspection
from rnn_tui.engine.data.sources import ProgressCallback
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.runs.disk_space import check_checkpoint_space, check_corpus_space
from rnn_tui.engine.runs.model_loader import resolve_checkpoint
from rnn_tui.engine.settings import RUN_SETTING_SPECS, RunSettings
from rnn_tui.engine.training.autoconfig import resolve_train_config
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.dataset_stats import DatasetStats
from rnn_tui.engine.training.explicit_settings import get_network_settings
from rnn_tui.engine.training.resources import check_model_memory
from rnn_tui.engine.training.throughput import HardwareProfile
from rnn_tui.engine.translation import _

_PREVIEW_TOKEN_LIMIT = 6_000_000


@dataclass(frozen=True, kw_only=True)
class PreparedRun:
    corpus_locations: list[str]
    corpus: TokenizedCorpus
    inspection: CorpusInspection
    base: Checkpoint | None  # the model to fine-tune
    config: TrainConfig  # a prediction: the worker resolves it on its device, from the whole corpus
    device_type: DeviceType
    validation_fraction: float
    token_count: int  # extrapolated, unless `is_complete`
    is_complete: bool  # whether the whole corpus was read

    @property
    def corpus_location(self) -> str:
        return self.corpus_locations[0]


def preview_run(
    corpus: CorpusInput, settings: RunSettings, progress: ProgressCallback | None = None
) -> PreparedRun:
    """Prepare a prefix of `corpus` in a temporary directory. The result's token ids are deleted."""
    with tempfile.TemporaryDirectory(prefix="rnn-tui-") as directory:
        return prepare_run(corpus, settings, Path(directory), progress, is_preview=True)


def prepare_run(
    corpus: CorpusInput,
    settings: RunSettings,
    directory: Path,
    progress: ProgressCallback | None = None,
    *,
    is_preview: bool = False,
) -> PreparedRun:
    """Tokenize `corpus` into `directory`, and raise `UserError` if it cannot be trained."""
    profile = _predict_hardware(settings.device)
    base = _load_base_checkpoint(settings)
    if settings.val is not None and settings.val_file is not None:
        raise UserError(_("Give --val or --val-file, not both."))
    with open_corpus(corpus, settings, progress) as reader:
        source = reader.source
        if not is_preview:
            sources = filter(None, (source, reader.validation_source))
            corpus_bytes = sum(each.total_bytes for each in sources)
            check_corpus_space(directory, corpus_bytes, source.display_name)
        tokenized, inspection = build_corpus(
            reader,
            directory,
            base_tokens=base.tokens if base else [],
            max_tokens=_PREVIEW_TOKEN_LIMIT if is_preview else None,
        )
    if isinstance(corpus, InMemoryCorpus) and not is_preview:
        with (directory / MEMORY_FILES[source.locations[0]]).open("wb") as file:
            file.writelines(corpus.iter_bytes())
    token_count = tokenized.token_count
    if not inspection.is_complete:
        token_count = token_count * source.total_bytes // source.bytes_read
    config, validation_fraction = _resolve_config(tokenized, token_count, settings, profile, base)
    if not is_preview:
        check_checkpoint_space(directory, config, _get_weight_bytes(base))
    return PreparedRun(
        corpus_locations=source.locations,
        corpus=tokenized,
        inspection=inspection,
        base=base,
        config=config,
        device_type=profile.device_type,
        validation_fraction=validation_fraction,
        token_count=token_count,
        is_complete=inspection.is_complete,
    )


def prepare_variant(prepared: PreparedRun, settings: RunSettings) -> PreparedRun:
    """Return `prepared` for other hyperparameters. Its data settings and `from_model` must match."""
    profile = _predict_hardware(settings.device)
    _check_base_architecture(settings, prepared.base)
    config, validation_fraction = _resolve_config(
        prepared.corpus, prepared.token_count, settings, profile, prepared.base
    )
    check_checkpoint_space(prepared.corpus.directory, config, _get_weight_bytes(prepared.base))
    return replace(
        prepared,
        config=config,
        device_type=profile.device_type,
        validation_fraction=validation_fraction,
    )


def _resolve_config(
    corpus: TokenizedCorpus,
    token_count: int,
    settings: RunSettings,
    profile: HardwareProfile,
    base: Checkpoint | None,
) -> tuple[TrainConfig, float]:
    """Return the hyperparameters and the validation fraction for `token_count` tokens."""
    validation_fraction = settings.val
    if corpus.metadata.validation_start is not None:
        validation_fraction = 1 - corpus.metadata.validation_start / corpus.token_count
    elif validation_fraction is None:
        validation_fraction = corpus.format_handler.get_default_validation_fraction(token_count)
    # A prefix is enough for the statistics. Splitting a large corpus is left to the worker.
    ids = corpus.load_ids(verify=False)[:_PREVIEW_TOKEN_LIMIT]
    scale = token_count * (1 - validation_fraction) / len(ids)
    stats = DatasetStats(corpus, corpus.format_handler.build_spans(ids), scale)
    config = resolve_train_config(settings, stats, profile, base.config if base else None)
    check_model_memory(config.model, hardware.get_available_memory())
    return config, validation_fraction


def _predict_hardware(device: str) -> HardwareProfile:
    """Without an index in `device`, this assumes the first GPU. The worker may select another."""
    device_type = gpus.resolve_device_type(device)
    gpu = None
    if device_type is DeviceType.CUDA:
        index = next(iter(gpus.parse_gpu_indices(device)), 0)
        gpu = next(iter(gpus.list_visible_gpus()[index:]), None)
    return HardwareProfile.detect(device_type, gpu, has_bf16=hardware.has_bf16_instructions())


def _load_base_checkpoint(settings: RunSettings) -> Checkpoint | None:
    if settings.from_model is None:
        return None
    base = resolve_checkpoint(settings.from_model)[0]
    _check_base_architecture(settings, base)
    return base.drop_training_state()


def _get_weight_bytes(base: Checkpoint | None) -> int:
    return sum(weight.nbytes for weight in base.weights.values()) if base else 0


def _check_base_architecture(settings: RunSettings, base: Checkpoint | None) -> None:
    if base is None:
        return
    conflicts = []
    for name, base_value in get_network_settings(base.config).items():
        value = getattr(settings, name)
        is_equal = value == base_value
        if name == "matches":  # one set of orders has several spellings
            is_equal = settings.match_orders == tuple(base.config.match_orders)
        if value is not None and not is_equal:
            conflicts.append(
                _("{flag} {value} (it has {base_value})").format(
                    flag=RUN_SETTING_SPECS[name].flag, value=value, base_value=base_value or 0
                )
            )
    if conflicts:
        message = _("Fine-tuning keeps the architecture of {model}. Remove {options}.")
        raise UserError(message.format(model=settings.from_model, options=", ".join(conflicts)))
