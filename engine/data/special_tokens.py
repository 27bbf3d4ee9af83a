"""The token ids that precede the characters in every vocabulary."""

UNK_ID = 0  # an out-of-vocabulary character
SEP_ID = 1  # between a row's input and its target
EOS_ID = 2  # ends an item or a row, and also serves as the BOS token that starts every sequence
SPECIAL_TOKEN_COUNT = 3

# Before tokenization, lone surrogates represent SEP and EOS: decoded text never contains one.
SEP_SENTINEL = "\ud801"
EOS_SENTINEL = "\ud802"
SENTINEL_IDS = {SEP_SENTINEL: SEP_ID, EOS_SENTINEL: EOS_ID}

IGNORE_INDEX = -1  # a target that is excluded from the loss
