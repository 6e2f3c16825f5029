"""Write the generated reference pages, and the OpenAPI document, into docs/."""

from manual import DOCS
from manual.reference import generated_files

for path, text in generated_files().items():
    (DOCS / path).write_text(text)
