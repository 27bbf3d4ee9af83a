"""Input size limits. Larger input is rejected; docs/data.md lists them."""

MAX_CORPUS_BYTES = 2_000_000_000  # after decompression, so that a token position fits in int32
MAX_OFFICE_FILE_BYTES = 500_000_000  # a document or a workbook, decompressed; parsed in memory
MAX_ARCHIVE_ENTRY_COUNT = 1_000_000
MAX_VOCAB_SIZE = 65_000  # so that a token id fits in uint16
MAX_ITEM_CHARS = 100_000  # one item of a list, one document, or the used cells of a row
MAX_ROW_CHARS = 10_000_000  # one row of a table, with its unused cells
MAX_ITEM_LABEL_COUNT = 10_000
MAX_LABEL_CHARS = 200
MAX_PROMPT_CHARS = 100_000
MAX_PARAMETER_COUNT = 500_000_000
MAX_MATCH_LENGTH = 254  # of a match feature, so that an incremented length fits in uint8
