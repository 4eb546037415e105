"""The MkDocs plugin, which adds the dictionary to a site.

MkDocs builds only the pages in its navigation. For the thousands of others, the theme is rendered
once around placeholders, and that frame is filled for each.
"""

import json
import os
import re
import signal
import threading
from collections import ChainMap
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment
from markupsafe import escape
from mkdocs.commands.build import get_context
from mkdocs.config import Config, config_options
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import BasePlugin, CombinedEvent, event_priority, get_plugin_logger
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.nav import Navigation
from mkdocs.structure.pages import Page as SitePage

from lineage.dictionary.live_model import LiveModel, project_to_show
from lineage.dictionary.page_addresses import FOLDER
from lineage.dictionary.page_context import Page, ProjectFacts
from lineage.dictionary.pages import Dictionary
from lineage.dictionary.served_folder import ServedFolder
from lineage.dictionary.site_search import extend_site_search
from lineage.dictionary.trace_command import trace_options
from lineage.dictionary.write_pages import write_dictionary
from lineage.model import LineageError
from lineage.model.diagnostics import counted, printable
from lineage.process_settings import our_settings
from lineage.readers import SQL_DIALECTS
from lineage.readers.settings import (
    Settings,
    database_from,
    existing_database,
    find_settings,
    model_at,
    variable_texts,
)
from lineage.readers.short_report import short_report

if TYPE_CHECKING:
    from mkdocs.livereload import LiveReloadServer

log = get_plugin_logger("lineage")

_TITLE, _BODY = "LINEAGE-SLOT-TITLE", "<h1>LINEAGE-SLOT-BODY</h1>"
_DEEPER = "lineage-slot-folder/"
_SLOTS = re.compile(f"({_TITLE}|{_BODY}|(?:{_DEEPER})+)")
_META = {"title": _TITLE, "hide": ["navigation", "toc"], "search": {"exclude": True}}
_AFTER_I18N = -101


class _Options(Config):  # type: ignore[no-untyped-call]
    """Those of `lineage.toml`, over which they win, and the path of that file."""

    settings = config_options.Optional(config_options.Type(str))
    models = config_options.Optional(config_options.Type((str, list)))
    dialect = config_options.Optional(config_options.Choice(SQL_DIALECTS))
    dialects = config_options.DictOfItems(config_options.Choice(SQL_DIALECTS), default={})
    vars = config_options.Type(dict, default={})
    exclude = config_options.Optional(config_options.Type((str, list)))
    select = config_options.Optional(config_options.Type((str, list)))
    db = config_options.Optional(config_options.Type(str))


class LineagePlugin(BasePlugin[_Options]):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        self.given: ProjectFacts | None = None
        """For the next build only, from a caller that has read the model itself."""
        self.written: list[str] = []
        """For that caller: the files under the dictionary's folder."""
        self._dictionary: Dictionary | None = None
        self._live: LiveModel | None = None
        self._served: dict[str, ServedFolder] = {}
        """While serving: the folder of each language, by its path in the site."""

    def on_startup(self, *, command: str, dirty: bool) -> None:
        # With this hook, MkDocs keeps the plugin from one build to the next.
        if command == "serve":
            self._live = LiveModel(self._find)
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # MkDocs tidies up on this

    def on_serve(self, server: "LiveReloadServer", /, *, config: MkDocsConfig, **_: Any) -> None:
        if not (live := self._live):
            return
        # MkDocs watches only paths that are known and there, and no database.
        (changed := Path(config.site_dir, ".changed")).touch()
        server.watch(str(changed))

        def follow() -> None:
            while changed.exists():
                live.wait_for_change()
                with suppress(OSError):  # the server has ended
                    os.utime(changed)

        def answer(environ: dict[str, Any], start: Any) -> Iterable[bytes]:
            """The faults are added on request, or else a new warning would change every page."""
            said: list[Any] = []
            path = environ["PATH_INFO"].removeprefix(server.mount_path)
            while True:
                # MkDocs waits for a build that is under way, so only then is the model known.
                body = server.serve_request(environ, lambda *given: said.extend(given))
                if not self._renew(path + "index.html" * path.endswith("/")):
                    break
                getattr(body, "close", list)()
                said.clear()
            if live.edition and (kind := ("Content-Type", "text/html")) in said[1]:
                html = live.edition.with_notice(b"".join(body).decode(errors="replace"))
                body, said[1] = [html.encode(errors="replace")], [kind]
            start(*said)
            return body

        threading.Thread(target=follow, daemon=True).start()
        server.set_app(answer)

    @our_settings()
    def _renew(self, path: str) -> bool:
        served = [one for one in self._served.items() if path.startswith(one[0])]
        return any(folder.renew(path.removeprefix(start)) for start, folder in served)

    def on_shutdown(self) -> None:
        self._dictionary = self._live = None
        self._served = {}

    @our_settings()
    def on_config(self, config: MkDocsConfig) -> None:
        self._languages = Languages(config)
        if self._languages.is_further:
            return
        self._base = Path(config.config_file_path or "mkdocs.yml").absolute().parent
        facts, self.given = self.given or self._read(), None
        for served in self._served.values():
            served.set_aside()
        self._dictionary = Dictionary(facts)
        self._topics = {f"{FOLDER}/{t.folder}index.md": t.title for t in self._dictionary.topics}

    def _find(self) -> tuple[Settings, str | None]:
        def listed(value: object) -> tuple[str, ...]:
            return tuple(map(str, value if isinstance(value, list) else [value] * bool(value)))

        own, base = self.config, self._base
        models = tuple(model_at(path, base) for path in listed(own.models))
        found = find_settings([base / own.settings] if own.settings else models, base)
        found = found.overridden(
            models=models if own.settings else (),
            dialect=own.dialect,
            dialects=own.dialects,
            vars=variable_texts(own.vars),
            exclude=listed(own.exclude),
            select=listed(own.select),
        )
        return found, database_from(base, own.db) or existing_database(found)

    def _read(self) -> ProjectFacts:
        try:
            if self._live:
                facts, said = (edition := self._live.read()).dictionary.facts, edition.report
            else:
                settings, db = self._find()
                facts = ProjectFacts(project_to_show(settings, db), db)
                facts.trace_options = trace_options(settings, db)
                said = list(short_report(facts.project, settings.for_showing()))
        except LineageError as error:
            raise PluginError(printable(str(error))) from error
        for part in said:
            # Only errors fail --strict, or else every external table would.
            is_error = not isinstance(part, str) and part.severity == "error"
            (log.warning if is_error else log.info)(printable(str(part)))
        log.info(f"read the model, with {counted(len(facts.project.gaps), 'gap')}")
        return facts

    def _add_pages_early(self, files: Files, /, *, config: MkDocsConfig) -> None:
        if not self._languages:
            self._add_pages(files, config)

    @event_priority(_AFTER_I18N)
    def _add_pages_late(self, files: Files, /, *, config: MkDocsConfig) -> None:
        if self._languages:
            self._add_pages(files, config)
            self._languages.add_to_sitemap(files)

    on_files = CombinedEvent(_add_pages_early, _add_pages_late)

    def _add_pages(self, files: Files, config: MkDocsConfig) -> None:
        if config.nav and f"{FOLDER}/index.md" not in json.dumps(config.nav):
            config.nav.append({"Dictionary": [{title: uri} for uri, title in self._topics.items()]})
        self._pages: dict[str, File] = {}
        for uri, title in self._topics.items():
            file = self._pages[uri] = self._languages.file(uri, f"# {title}")
            if taken := next((f for f in files if f.dest_uri == file.dest_uri), None):
                raise PluginError(
                    f"{taken.src_uri} would be built as {file.dest_uri}, which is a page of the"
                    " dictionary: rename it"
                )
            if config.nav and uri not in json.dumps(config.nav):
                file.inclusion = InclusionLevel.NOT_IN_NAV
            files.append(file)

    def on_nav(self, nav: Navigation, /, *, config: MkDocsConfig, files: Files) -> None:
        self._nav, self._files = nav, files
        # Without a `nav`, MkDocs makes a section of each folder, though it holds one page.
        for page in (file.page for file in self._pages.values() if not config.nav):
            if page and (own := page.parent) and own.children == [page] and own.parent:
                own.parent.children[own.parent.children.index(own)] = page
                page.parent = own.parent

    def on_page_markdown(self, markdown: str, /, *, page: SitePage, **_: Any) -> None:
        if page.file in self._pages.values():
            page.meta["search"] = _META["search"]

    def on_env(self, env: Environment, /, **_: Any) -> None:
        self._env = env

    @event_priority(-75)  # after the search plugin has written its index
    @our_settings()
    def _write_pages(self, *, config: MkDocsConfig) -> None:
        assert self._dictionary
        folders = (_DEEPER * 2, _DEEPER * 3, *(one.folder for one in self._dictionary.topics))
        frames = {folder: self._frame(folder, config) for folder in folders}

        def render(page: Page) -> tuple[str, str]:
            parts = (frames.get(page.folder) or frames[_DEEPER * page.folder.count("/")])[:]
            texts = {_TITLE: escape(page.title), _BODY: page.body}
            parts[1::2] = [texts.get(slot, page.folder) for slot in parts[1::2]]
            return "index.html", "".join(parts)

        site, start = Path(config.site_dir), f"{self._languages.folder}{FOLDER}/"
        if self._live:
            served = self._served.setdefault(start, ServedFolder(site / start, site))
            served.show(self._dictionary, render)
        else:
            self.written = write_dictionary(self._dictionary, site / start, render)
        if not self._languages:
            extend_site_search(self._dictionary.facts, site)

    @event_priority(_AFTER_I18N)  # which writes the index again, for all languages
    def _index_pages_late(self, *, config: MkDocsConfig) -> None:
        if self._dictionary and self._languages and not self._languages.is_further:
            extend_site_search(self._dictionary.facts, Path(config.site_dir))

    on_post_build = CombinedEvent(_write_pages, _index_pages_late)

    def _frame(self, folder: str, config: MkDocsConfig) -> list[str]:
        """The theme's page for this folder, split so that every second part is a placeholder."""
        uri = f"{FOLDER}/{folder}index.md"
        current = self._pages.get(uri, self._pages[f"{FOLDER}/index.md"]).page
        assert current
        page = SitePage(_TITLE, self._languages.file(uri), config)
        page.meta, page.content = dict(_META), _BODY
        current.active = True
        context = get_context(self._nav, self._files, config, page)
        self._languages.point_selector_at(page, context, self._nav)
        html = self._env.get_template("main.html").render(context, config=_for_frame(config))
        current.active = False
        # Themes indent deeply, and the frame is written thousands of times.
        return _SLOTS.split(html if "<pre" in html else re.sub(r"\s*\n\s*", "\n", html))


def _for_frame(config: MkDocsConfig) -> ChainMap[str, Any]:
    """No fonts from another host, and none of the parts of Material that these pages hide."""
    features, plugins = [*(config.theme.get("features") or ())], dict(config.plugins)
    # With instant navigation, the first page's header stays for all others.
    if "navigation.instant" not in features:
        plugins.pop("material/search", None)
    own = {"font": False, "highlightjs": False, "features": [*features, "navigation.prune"]}
    return ChainMap({"theme": ChainMap(own, config.theme), "plugins": plugins}, config)


class Languages:
    """Sites with several languages, which mkdocs-static-i18n builds one after the other.

    That plugin takes only pages that are files in `docs_dir`. So ours join after its turn, with
    what it would have given them, and each language gets the dictionary in its own folder.
    """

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

    def point_selector_at(self, page: SitePage, context: Any, nav: Navigation) -> None:
        """Make the theme's language selector lead to the same page."""
        if self:
            self._i18n.on_page_context(context, page=page, config=self._config, nav=nav)
