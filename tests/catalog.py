"""Update the Chinese catalog from the source code, and compile it: python -m tests.catalog

It lists the messages that need a translation. Fill in their `msgstr` in the .po file, delete their
`fuzzy` flag if they have one, and run it again.
"""

import io
import sys

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from rnn_tui.engine.translation import CHINESE_CATALOG_PATH
from tests.helpers import REPOSITORY_ROOT

SOURCE_DIRECTORIES = ("corpora", "engine", "tui")
PO_PATH = CHINESE_CATALOG_PATH.with_suffix(".po")
KEYWORDS = {"_": None, "ngettext": (1, 2), "pgettext": ((1, "c"), 2), "mark_for_translation": None}


def extract_messages():
    template = Catalog()
    for directory in SOURCE_DIRECTORIES:
        occurrences = extract_from_dir(REPOSITORY_ROOT / directory, keywords=KEYWORDS)
        for file_name, _line_number, message_id, _comments, context in occurrences:
            template.add(
                message_id, locations=[(f"{directory}/{file_name}", None)], context=context
            )
    for message in template:
        message.flags.discard("python-format")  # Babel mistakes "50% of" for a printf field
    return template


def load_catalog():
    with PO_PATH.open("rb") as file:
        return read_po(file, abort_invalid=True)


def save_catalog(catalog):
    with PO_PATH.open("wb") as file:
        write_po(file, catalog, width=100, ignore_obsolete=True, include_lineno=False)
    CHINESE_CATALOG_PATH.write_bytes(compile_catalog(catalog))


def compile_catalog(catalog):
    buffer = io.BytesIO()
    write_mo(buffer, catalog)
    return buffer.getvalue()


def get_translation(message):
    """Chinese has one plural form, so each message has one translation."""
    return message.string[0] if message.pluralizable else message.string


def list_untranslated_messages(catalog):
    return [
        message
        for message in catalog
        if message.id and (message.fuzzy or not get_translation(message))
    ]


def main():
    catalog = load_catalog()
    catalog.update(extract_messages(), update_creation_date=False)
    save_catalog(catalog)
    untranslated_messages = list_untranslated_messages(catalog)
    for message in untranslated_messages:
        print(f"{message.locations[0][0]}: {message.id!r}")
    print(
        f"{len(untranslated_messages)} of {len(catalog)} messages need a translation in {PO_PATH}"
    )
    sys.exit(1 if untranslated_messages else 0)


if __name__ == "__main__":
    main()
