"""One module for each part of the console, with its routes.

To add a page:

- Write its route in a module here, which `PAGES` in `routes.py` lists. The route's `Visit` type says which roles may
  come. It answers with `page`, or with `version_page` for a version's tab. If it draws or reads much, mark it
  `@heavy("page")`.
- Have its template extend `base.html` or `version.html`, and format it with `djlint service --reformat`. Link the
  page from the menu in `base.html`, or from `TABS` in `version.html`.
- Name a form's fields as the API names its options, and label them in `labels.py`. Act through `Form.submit`, which
  puts each mistake beside its field. List the form in `tests/service/web/console/test_every_form.py`.
"""
