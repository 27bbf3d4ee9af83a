"""The training loop, and the policies that connect its components."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.splits import DatasetSplit
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.model.checkpoint import ArrayDict, Checkpoint
from rnn_tui.engine.training.best_checkpoint import BestCheckpointTracker
from rnn_tui.engine.training.clock import Clock
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.cpu_parallel import ShardExecutor
from rnn_tui.engine.training.device import DeviceConfig
from rnn_tui.engine.training.distributed import ProcessGroup
from rnn_tui.engine.training.guards import (
    MAX_SPIKE_COUNT,
    EarlyStopping,
    LossSpikeGuard,
    is_significantly_worse,
    is_spike,
)
from rnn_tui.engine.training.initialization import initialize_weights
from rnn_tui.engine.training.replication import start_followers
from rnn_tui.engine.training.reporting import (
    BestSummary,
    CheckpointSink,
    IntervalMetrics,
    MetricsSink,
    TrainingProgress,
)
from rnn_tui.engine.training.schedules import LRSchedule, TrainingCounters, ValidationSchedule
from rnn_tui.engine.training.stateful import Stateful
from rnn_tui.engine.training.step_runner import StepRunner
from rnn_tui.engine.training.throughput import (
    estimate_cpu_steps_per_second,
    estimate_validation_steps,
)
from rnn_tui.engine.training.validation import ValidationMetrics, Validator
from rnn_tui.engine.translation import _

_RESTART_LR_SCALE = 0.5  # the peak of a cycle added by `resume --time`
_COOLDOWN_FRACTION = 0.2  # of the time so far, for the final LR decay after early stopping
_MIN_COOLDOWN_SECONDS = 0.5
_MAX_INFERRED_PROGRESS = 0.9  # when the elapsed time is estimated from a snapshot's step
_MIN_OVERRUN_SECONDS = 1  # an overrun is reported above this, and above a tenth of the budget


class Trainer:
    def __init__(
        self,
        corpus: TokenizedCorpus,
        split: DatasetSplit,
        config: TrainConfig,
        device: DeviceConfig,
        *,
        core_count: int,
        clock: Clock,
        warn: Callable[[str], None],
        base: Checkpoint | None = None,
        latest: Checkpoint | None = None,
        best: Checkpoint | None = None,
        group: ProcessGroup | None = None,
    ) -> None:
        """Start from random weights or those of `base`, or resume from `latest` and `best`."""
        self._corpus = corpus
        self._config = config
        self._base = base
        self._warn = warn
        self._is_cpu = device.type is DeviceType.CPU
        self._min_step_seconds = math.inf
        self._measured_validation_seconds: float | None = None

        if device.type is DeviceType.CUDA:
            torch.cuda.set_device(device.torch_device)
        if group:
            start_followers(group, device)
        executor = ShardExecutor(min(core_count, config.shard_count) if self._is_cpu else 1)
        self.model = CharRNN(config.model).to(device.torch_device)
        self.model.load_numpy_state_dict(latest.weights if latest else self._initialize_weights())
        self.counters = TrainingCounters()
        self.runner = StepRunner(
            self.model, corpus, split.train, config,
            device=device, executor=executor, counters=self.counters, warn=warn, group=group,
        )  # fmt: skip
        self.validator = Validator(corpus, split, self.model, executor, device.autocast_dtype)
        self.best_tracker = BestCheckpointTracker(self.validator, best)
        self.schedule = LRSchedule(
            budget_seconds=config.budget_seconds,
            budget_steps=config.budget_steps,
            first_cycle_steps=config.first_cycle_steps if self.validator.has_validation_set else 0,
        )
        self.validation_schedule = ValidationSchedule()
        self.spike_guard = LossSpikeGuard(loss_ema=math.log(config.model.output_vocab_size))
        self.early_stopping = EarlyStopping(is_enabled=config.early_stopping)
        self._components: dict[str, Stateful] = {
            "counters": self.counters,
            "schedule": self.schedule,
            "validation_schedule": self.validation_schedule,
            "spike_guard": self.spike_guard,
            "early_stopping": self.early_stopping,
            "best": self.best_tracker.metrics,
            "loader": self.runner.loader_state,
        }
        if latest:
            self._resume(latest)
        else:
            self.runner.start(None)
        # Last, because initializing a GPU can take longer than a short budget.
        self.counters.start_clock(clock)

    def train(
        self,
        metrics: MetricsSink,
        checkpoints: CheckpointSink,
        should_pause: Callable[[], bool],
        check_lease: Callable[[], None],
    ) -> bool:
        """Train until the budget is used (return True) or `should_pause` (return False).

        `check_lease` raises if this process may no longer write to the run.
        """
        counters = self.counters
        while not (self.is_finished or should_pause()):
            interval = self._train_interval()
            is_stable = self.spike_guard.record_loss_if_stable(interval.loss)
            if not is_stable:
                self._handle_loss_spike(interval.loss)
            validation = self._validate_if_due(interval.step_count, is_stable=is_stable)

            check_lease()
            if is_stable:
                metrics.log_interval(counters.step, counters.seconds, interval)
            if validation:
                metrics.log_validation(
                    counters.step, counters.seconds, validation.loss, validation.accuracy
                )
            if is_stable and not self.is_finished:
                if checkpoints.should_save_snapshot(counters.step):
                    # In float32, which NumPy quantizes twice as fast as float16.
                    weights = self.model.to_numpy_state_dict()
                    checkpoints.save_snapshot(self._build_checkpoint(weights))
                if checkpoints.should_save(counters.seconds):
                    self.save(metrics, checkpoints)
            metrics.log_progress(self.get_progress())

        is_finished = self.is_finished  # before the save, whose duration must not finish a pause
        check_lease()
        self.save(metrics, checkpoints)
        checkpoints.wait_for_saves()
        counters.update_elapsed_time()
        if is_finished:
            self._warn_on_budget_overrun()
            self._check_improved_on_initial_weights()
        return is_finished

    @property
    def is_finished(self) -> bool:
        return (
            self.schedule.get_progress(self.counters) >= 1
            and self.validation_schedule.is_exhausted
            and self.best_tracker.checkpoint is not None
        )

    def extend(self, seconds: float) -> None:
        """Replace the remaining budget with a new LR cycle of `seconds`."""
        has_lowered_lr = self.spike_guard.has_lowered_lr
        self._start_cycle(
            seconds, self.schedule.peak_lr_scale if has_lowered_lr else _RESTART_LR_SCALE
        )

    def save(self, metrics: MetricsSink, checkpoints: CheckpointSink) -> None:
        counters = self.counters
        metrics.flush(counters.step, counters.seconds)  # so that a resume leaves no gap in them
        latest = replace(
            self._build_checkpoint(self.model.to_numpy_state_dict()),
            training_state={name: part.state_dict() for name, part in self._components.items()},
            training_tensors=self.runner.export_tensors(),
        )
        checkpoints.save(
            counters.seconds,
            latest,
            self.best_tracker.checkpoint,
            self.summarize_best(),
            is_finished=self.is_finished,
        )

    def get_progress(self) -> TrainingProgress:
        return TrainingProgress(
            step=self.counters.step,
            seconds=self.counters.seconds,
            fraction=self.schedule.get_progress(self.counters),
            budget_seconds=self.schedule.budget_seconds,
            budget_steps=self.schedule.budget_steps,
            tokens_per_step=self.runner.config.tokens_per_step,
        )

    def summarize_best(self) -> BestSummary:
        summary = BestSummary(
            val_loss=self.best_tracker.metrics.loss, accuracy=self.best_tracker.metrics.accuracy
        )
        if summary.accuracy is None or self.validator.baselines is None:
            return summary
        return replace(
            summary,
            accuracy_row_count=len(self.validator.spans),
            accuracy_baseline=self.validator.baselines.accuracy,
        )

    def _resume(self, latest: Checkpoint) -> None:
        if latest.training_state:
            for name, component in self._components.items():
                component.load_state_dict(latest.training_state.get(name))
            self.runner.start(latest.training_tensors)
        else:  # a snapshot or the best weights, because the latest checkpoint was lost
            progress = min(_MAX_INFERRED_PROGRESS, latest.step / self._config.expected_steps)
            self.counters.step = latest.step
            self.counters.seconds = (self._config.budget_seconds or 0) * progress
            self.runner.start(None)
        if self.best_tracker.checkpoint:
            self.best_tracker.revalidate_if_stale()
        elif self.validation_schedule.has_started or not latest.training_state:
            self.best_tracker.set_best(
                self._build_inference_checkpoint()
            )  # the best checkpoint was lost

    def _train_interval(self) -> IntervalMetrics:
        start_step = self.counters.step
        start_seconds = self.counters.update_elapsed_time()
        metrics = self.runner.run_interval(self.schedule)
        step_count = self.counters.step - start_step
        seconds = self.counters.update_elapsed_time() - start_seconds
        self._min_step_seconds = min(self._min_step_seconds, seconds / step_count)
        return IntervalMetrics(
            step_count=step_count,
            token_count=step_count * self.runner.config.tokens_per_step,
            seconds=seconds,
            loss=metrics.loss,
            learning_rate=metrics.lr_scale * self._config.learning_rate,
            gradient_norm=metrics.gradient_norm,
        )

    def _validate_if_due(self, step_count: int, *, is_stable: bool) -> ValidationMetrics | None:
        """Return the metrics on the validation set, if they were measured and are finite."""
        time_fraction = self._update_validation_time()
        progress = self.schedule.get_progress(self.counters)
        step = self.counters.step
        if self.schedule.has_first_cycle_validation(step - step_count, step):
            pass  # an extra validation, which leaves the schedule unchanged
        elif self.validation_schedule.is_due(self.schedule, progress, time_fraction):
            self.validation_schedule.schedule_next(self.schedule, progress, time_fraction)
        else:
            return None
        metrics = None
        if self.validator.has_validation_set:
            metrics = self._validate_and_update_best()
        elif is_stable:
            self._keep_latest_unless_diverged()
        self._update_validation_time()
        self.counters.update_elapsed_time()
        return metrics

    def _validate_and_update_best(self) -> ValidationMetrics | None:
        metrics = self._run_timed_validation()
        if not math.isfinite(metrics.loss):
            self._handle_loss_spike(metrics.loss)
            return None
        # The initial weights score about `unigram_loss`, so they can beat only a worse loss.
        baselines = self.validator.baselines
        is_worse_than_unigram = baselines and is_significantly_worse(
            metrics.loss, baselines.unigram_loss
        )
        if self.best_tracker.checkpoint is None and is_worse_than_unigram:
            self._set_initial_weights_as_best()
        if self.best_tracker.is_improvement(metrics):
            self.best_tracker.set_best(self._build_inference_checkpoint(), metrics)
        self.early_stopping.update(metrics.loss, self.best_tracker.metrics.loss or 0)
        if self.early_stopping.should_stop(self.schedule.get_progress(self.counters)):
            self._stop_early()
        return metrics

    def _keep_latest_unless_diverged(self) -> None:
        """Evaluate a training sample, because the interval's loss precedes its last update."""
        loss = self._run_timed_validation().loss if len(self.validator.spans) else 0
        uniform_loss = math.log(self._config.model.output_vocab_size)
        if is_spike(loss, max(self.spike_guard.loss_ema, uniform_loss)):
            self._handle_loss_spike(loss)
        else:
            self.best_tracker.set_best(self._build_inference_checkpoint())

    def _run_timed_validation(self) -> ValidationMetrics:
        start_seconds = self.counters.read_clock()
        metrics = self.validator.evaluate()
        self._measured_validation_seconds = self.counters.read_clock() - start_seconds
        return metrics

    def _update_validation_time(self) -> float:
        """Update `schedule.validation_seconds`. Return that duration as a fraction of the cycle."""
        config = self.runner.config
        schedule = self.schedule
        token_count = self.validator.spans.token_count
        cost_steps = estimate_validation_steps(config, token_count, on_cpu=self._is_cpu)
        if schedule.budget_seconds is None:  # use no timing, so that the schedule is reproducible
            # A budget below one second of steps is treated as one second.
            return cost_steps / max(
                schedule.budget_steps or 1, estimate_cpu_steps_per_second(config)
            )
        if schedule.get_progress(self.counters) < 1:
            estimated_seconds = cost_steps * self._min_step_seconds
            schedule.validation_seconds = self._measured_validation_seconds or estimated_seconds
        return schedule.validation_seconds / schedule.budget_seconds

    def _handle_loss_spike(self, loss: float) -> None:
        step = self.counters.step
        learning_rate = self._config.learning_rate * self.schedule.peak_lr_scale
        self.spike_guard.record_spike(self.best_tracker.metrics.loss)
        lr_divisor = self.spike_guard.lr_divisor
        if self.spike_guard.spike_count > MAX_SPIKE_COUNT:
            raise UserError(
                _(
                    "Training diverged: {spike_count} loss spikes (maximum {max_spike_count}), the "
                    "last at step {step:,} with learning rate {learning_rate:.2g}. Lower --lr."
                ).format(
                    spike_count=self.spike_guard.spike_count,
                    max_spike_count=MAX_SPIKE_COUNT,
                    step=step,
                    learning_rate=learning_rate,
                )
            )
        self.schedule.peak_lr_scale /= lr_divisor
        if math.isfinite(loss):
            cause = _("The loss spiked to {loss:.3g} at step {step:,}.")
        else:
            cause = _("The loss or its gradient was not finite at step {step:,}.")
        if self.spike_guard.has_lowered_lr:
            action = _("Restored the best weights, with learning rate {learning_rate:.2g}.")
        else:
            action = _("Restored the best weights.")
        values = {"loss": loss, "step": step, "learning_rate": learning_rate / lr_divisor}
        self._warn(" ".join(sentence.format(**values) for sentence in (cause, action)))
        self._restore_best_weights()

    def _stop_early(self) -> None:
        self._warn(
            _(
                "The validation loss has risen since step {step:,}, a sign of overfitting. "
                "Stopping early, after a short learning rate decay from the best weights."
            ).format(step=self.best_tracker.metrics.step)
        )
        self._restore_best_weights()
        seconds = max(_MIN_COOLDOWN_SECONDS, _COOLDOWN_FRACTION * self.counters.seconds)
        self._start_cycle(seconds, self.schedule.get_lr_scale(self.counters) / 2)

    def _start_cycle(self, seconds: float, peak_lr_scale: float) -> None:
        self.schedule.start_cycle(self.counters, seconds, peak_lr_scale)
        self.validation_schedule.restart()
        self.early_stopping.disable()

    def _restore_best_weights(self) -> None:
        best = self.best_tracker.checkpoint or self._set_initial_weights_as_best()
        self.model.load_numpy_state_dict(best.weights)
        self.runner.reset_state()

    def _set_initial_weights_as_best(self) -> Checkpoint:
        return self.best_tracker.set_best(
            replace(self._build_checkpoint(self._initialize_weights()), step=0)
        )

    def _warn_on_budget_overrun(self) -> None:
        budget_seconds = self.schedule.budget_seconds
        seconds = self.counters.seconds - self.schedule.cycle_start_seconds
        if budget_seconds and seconds - budget_seconds > max(
            _MIN_OVERRUN_SECONDS, budget_seconds / 10
        ):
            self._warn(
                _(
                    "Training took {seconds:.1f} s, over its budget of {budget_seconds:.3g} s: a "
                    "step, the last validation and the last save cannot be interrupted. Use a "
                    "longer --time or a smaller model."
                ).format(seconds=seconds, budget_seconds=budget_seconds)
            )

    def _check_improved_on_initial_weights(self) -> None:
        if self.best_tracker.checkpoint is None or self.best_tracker.checkpoint.step > 0:
            return
        learning_rate = self._config.learning_rate
        if self.spike_guard.spike_count:
            raise UserError(
                _(
                    "Training diverged at --lr {learning_rate:g}: after {step:,} steps the initial "
                    "weights are still the best. Use a lower --lr."
                ).format(learning_rate=learning_rate, step=self.counters.step)
            )
        self._warn(
            _(
                "No checkpoint beat the initial weights in validation, so they are the best "
                "weights. Try more text, more steps, or an --lr below {learning_rate:g}."
            ).format(learning_rate=learning_rate)
        )

    def _initialize_weights(self) -> ArrayDict:
        return initialize_weights(self._corpus, self._config, self._base)

    def _build_inference_checkpoint(self) -> Checkpoint:
        """Return the current weights for inference, with the n-gram embedding in float16."""
        return self._build_checkpoint(self.model.to_numpy_state_dict(ngram_dtype=torch.float16))

    def _build_checkpoint(self, weights: ArrayDict) -> Checkpoint:
        return Checkpoint(
            config=self._config.model,
            format=self._corpus.metadata.format,
            tokens=self._corpus.metadata.tokens,
            labels=self._corpus.metadata.labels,
            step=self.counters.step,
            weights=weights,
        )
