"""From a file or directory to token ids: decoding, format detection, tokenization and splits."""
