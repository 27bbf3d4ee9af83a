"""The checkpoint interface of the trainer's components."""

from dataclasses import asdict, dataclass, fields

from rnn_tui.engine.serialization import JsonObject, convert_to_schema


@dataclass
class Stateful:
    """A dataclass whose fields are saved in, and restored from, the latest checkpoint."""

    def state_dict(self) -> JsonObject:
        return asdict(self)

    def load_state_dict(self, state: object) -> None:
        source = f"The latest checkpoint's {type(self).__name__} state"
        restored = convert_to_schema(state, type(self), source)
        for member in fields(self):
            setattr(self, member.name, getattr(restored, member.name))
