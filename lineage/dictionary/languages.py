"""Sites with several languages, which mkdocs-static-i18n builds one after the other.

That plugin takes only pages that are files in `docs_dir`. So ours join after it has had its turn,
with what it would have given them, and each language gets the dictionary in its own folder.
"""

from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.nav import Navigation
from mkdocs.structure.pages import Page


class Languages:
    def __init__(self, config: MkDocsConfig) -> None:
        self._config = config
        plugins = config.plugins.values()
        self._i18n: Any = next((one for one in plugins if hasattr(one, "build_languages")), None)

    def __bool__(self) -> bool:
        return self._i18n is not None

    @property
    def is_further(self) -> bool:
        """Whether this build follows that of the default language."""
        return bool(self and self._i18n.building)

    @property
    def folder(self) -> str:
        """Where the language that is being built lies in the site."""
        return self._folder(self._i18n.current_language) if self else ""

    def _folder(self, language: str) -> str:
        return "" if language == self._i18n.default_language else f"{language}/"

    def file(self, uri: str, content: str = "") -> File:
        """The page in the language that is being built."""
        if not self:
            return self._generated(uri, content)
        language = self._i18n.current_language
        alternates = {
            one: self._translated(uri, content, one) for one in self._i18n.build_languages
        }
        file = alternates[language]
        vars(file).update(alternates=alternates)
        return file

    def _translated(self, uri: str, content: str, language: str) -> File:
        by_folder = self._i18n.config.docs_structure == "folder"
        file = self._generated(f"{language}/{uri}" if by_folder else uri, content)
        file.dest_uri = self._folder(language) + self._generated(uri, "").dest_uri
        vars(file).update(
            locale=language, locale_alternate_of=language, localization=None, norm_src_uri=uri
        )
        return file

    def _generated(self, uri: str, content: str) -> File:
        return File.generated(self._config, uri, content=content)

    def add_to_sitemap(self, files: Files) -> None:
        self._i18n.i18n_files_per_language[self._i18n.current_language] = (
            files.documentation_pages()
        )

    def point_selector_at(self, page: Page, context: Any, nav: Navigation) -> None:
        """Make the theme's language selector lead to the same page."""
        if self:
            self._i18n.on_page_context(context, page=page, config=self._config, nav=nav)
