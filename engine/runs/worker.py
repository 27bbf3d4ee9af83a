"""Training one run. This uses no process-wide state; `worker_process.py` sets that up."""

# torch is imported on first use, after the caller has installed its signal handlers.
__lazy_modules__ = [
    "rnn_tui.engine.training.cpu_parallel",
    "rnn_tui.engine.training.device",
    "rnn_tui.engine.training.distributed",
    "rnn_tui.engine.training.trainer",
]

import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path

from rnn_tui.engine import gpus, hardware
from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.enums import DeviceType, RunStatus
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.checkpoint_manager import CheckpointManager
from rnn_tui.engine.runs.locking import LeaseLostError, RunLease, acquire_lock
from rnn_tui.engine.runs.metrics_logger import MetricsLogger
from rnn_tui.engine.runs.ranks import get_local_rank, get_torchrun_rank, lead_followers
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state_writer import StateWriter
from rnn_tui.engine.runs.store import list_runs
from rnn_tui.engine.runs.validation_digest import compute_validation_digest
from rnn_tui.engine.serialization import write_json
from rnn_tui.engine.training.autoconfig import resolve_train_config
from rnn_tui.engine.training.clock import Clock, run_active_clock
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.cpu_parallel import preserve_torch_state
from rnn_tui.engine.training.dataset_stats import DatasetStats
from rnn_tui.engine.training.device import DeviceConfig, select_device
from rnn_tui.engine.training.distributed import ProcessGroup
from rnn_tui.engine.training.resources import get_max_cpu_batch_size
from rnn_tui.engine.training.throughput import HardwareProfile
from rnn_tui.engine.training.trainer import Trainer
from rnn_tui.engine.translation import _

_DEVICE_LOCK_DIRECTORY = "device-lock"  # beside the runs directory, so that it takes no run name
_DEVICE_LOCK_TIMEOUT_SECONDS = 30


class Worker:
    def __init__(self, directory: Path, lease: RunLease) -> None:
        """`directory` may be relative, so that it stays valid when the run is renamed."""
        self._directory = directory
        self._lease = lease
        self._state_writer = StateWriter(directory)
        self._metrics = MetricsLogger(directory, self._state_writer)
        self._checkpoints = CheckpointManager(
            directory, lease, self._state_writer, on_saved=self._metrics.log_preview
        )

    def run(
        self, device: str, additional_seconds: float | None, is_interrupted: Callable[[], bool]
    ) -> RunStatus:
        """Train until the run finishes, fails or is paused, and record which. Return its status."""
        writer = self._state_writer
        try:
            try:
                status = self._train(device, additional_seconds, is_interrupted)
            finally:
                self._checkpoints.shut_down()
                self._metrics.close()
            writer.close(status)
        except LeaseLostError:
            writer.shut_down()
        except Exception as error:
            with suppress(OSError, LeaseLostError):  # then readers report the run as interrupted
                writer.close(RunStatus.FAILED, format_error(error))
                if not isinstance(error, UserError | OSError):
                    writer.log(traceback.format_exc())
        return writer.state.status

    def _train(
        self, device: str, additional_seconds: float | None, is_interrupted: Callable[[], bool]
    ) -> RunStatus:
        self._lease.check(self._directory)  # a worker may have been suspended since its start
        self._checkpoints.remove_temporary_files()
        self._state_writer.reserve_disk_space()
        pause_request = self._directory / paths.PAUSE_REQUEST_FILE
        with (
            preserve_torch_state(),
            run_active_clock() as clock,
            lead_followers(gpus.parse_gpu_indices(device)) as group,
        ):
            trainer = self._start_trainer(device, additional_seconds, clock, group)
            try:
                is_finished = trainer.train(
                    self._metrics,
                    self._checkpoints,
                    should_pause=lambda: is_interrupted() or pause_request.exists(),
                    check_lease=lambda: self._lease.check(self._directory),
                )
            finally:
                self._state_writer.update(seconds=round(trainer.counters.seconds, 3))
        return RunStatus.FINISHED if is_finished else RunStatus.PAUSED

    def _start_trainer(
        self,
        requested_device: str,
        additional_seconds: float | None,
        clock: Clock,
        group: "ProcessGroup | None",
    ) -> "Trainer":
        writer = self._state_writer
        corpus = TokenizedCorpus.load(self._directory)
        settings = Run(self._directory).settings
        device = self._allocate_device(requested_device, group.world_size if group else 1)
        split = corpus.split(settings.val, settings.seed)
        base_path = self._directory / paths.BASE_CHECKPOINT
        base = Checkpoint.load(base_path) if base_path.exists() else None
        profile = HardwareProfile.detect(
            device.type,
            gpus.find_gpu(device.gpu_uuids[0]) if device.gpu_uuids else None,
            has_bf16=device.precision == "bf16",
            gpu_count=group.world_size if group and device.gpu_uuids else 1,
        )
        config = self._resolve_config(DatasetStats(corpus, split.train), profile, base)
        if not len(split.validation):
            writer.warn(
                _(
                    "There is no validation split, so there is no validation loss, and the best "
                    "weights are the latest."
                )
            )
        latest, best = self._checkpoints.load()
        if settings.tensorboard:
            run_name = self._directory.resolve().name
            self._metrics.open_tensorboard(
                Path(settings.tensorboard, run_name), latest.step if latest else 0
            )
        trainer = Trainer(
            corpus, split, config, device, core_count=profile.core_count, clock=clock,
            warn=writer.warn, base=base, latest=latest, best=best, group=group,
        )  # fmt: skip
        if additional_seconds:
            trainer.extend(additional_seconds)
        self._record_start(trainer, corpus, latest)
        # Otherwise a kill before the first save would lose the new budget or the new best metrics.
        if additional_seconds or trainer.best_tracker.checkpoint is not best:
            trainer.save(self._metrics, self._checkpoints)
        return trainer

    def _allocate_device(self, requested_device: str, rank_count: int) -> "DeviceConfig":
        """Workers select in turn, so that runs started together see each other's GPUs."""
        runs_directory = self._directory.resolve().parent
        lock_directory = runs_directory.with_name(_DEVICE_LOCK_DIRECTORY)
        with ExitStack() as stack:
            # If `runs` is a symlink, its target's parent may be read-only. The lock is optional.
            with suppress(OSError):
                lock_directory.mkdir(0o700, exist_ok=True)
                if lock := acquire_lock(lock_directory, _DEVICE_LOCK_TIMEOUT_SECONDS):
                    stack.enter_context(lock)
            states = list_runs(runs_directory)
            local_states = [state for state in states if not state.is_remote]
            busy_uuids = [uuid for state in local_states for uuid in state.gpu_uuids]
            local_rank = None if get_torchrun_rank() is None else get_local_rank()
            device = select_device(requested_device, busy_uuids, local_rank)
            rank_suffix = f" ×{rank_count}" if rank_count > 1 else ""
            self._state_writer.update(
                device=f"{device.torch_device}{rank_suffix}",
                precision=device.precision,
                card=",".join(device.gpu_uuids) or None,
            )
            self._state_writer.write()
        if device.warning:
            self._state_writer.warn(device.warning)
        return device

    def _resolve_config(
        self, stats: DatasetStats, profile: HardwareProfile, base: Checkpoint | None
    ) -> TrainConfig:
        """The first worker resolves and stores the config. Later ones only fit it to their memory."""
        run = Run(self._directory)
        config = run.recipe
        if config is None:
            config = resolve_train_config(
                run.settings, stats, profile, base.config if base else None
            )
            write_json(self._directory / paths.CONFIG_FILE, config)
        if profile.device_type is DeviceType.CPU:
            max_batch_size = get_max_cpu_batch_size(config, hardware.get_available_memory())
            if max_batch_size < config.batch_size:
                config = replace(config, batch_size=max_batch_size)
                message = _("Not enough memory: lowered the batch size to {size}.")
                self._state_writer.warn(message.format(size=max_batch_size))
        return config

    def _record_start(
        self, trainer: "Trainer", corpus: TokenizedCorpus, latest: Checkpoint | None
    ) -> None:
        writer = self._state_writer
        config = trainer.runner.config
        progress = trainer.get_progress()
        self._metrics.start(progress)
        self._checkpoints.start(progress.step, progress.seconds)
        if progress.budget_seconds is None:
            budget = f"{progress.budget_steps:,} steps"
        else:
            budget = f"{progress.budget_seconds:g} s"
        baselines = trainer.validator.baselines
        validation_digest = None
        if trainer.validator.has_validation_set:
            validation_digest = compute_validation_digest(corpus, trainer.validator.spans)
        writer.update(
            model=str(config.model),
            parameters=config.model.parameter_count,
            budget=budget,
            step=progress.step,
            progress=progress.fraction,
            weights_step=latest.step if latest else None,
            baseline=baselines.loss if baselines else corpus.unigram_entropy,
            validation_digest=validation_digest,
            **asdict(trainer.summarize_best()),
        )
        writer.log(
            f"Training from step {progress.step:,} on {writer.state.device}: {config.model}, "
            f"batch size {config.batch_size}, budget {budget}."
        )
        writer.write()
