"""What the rules mean for the model in test_property.py, in plain Python and without any SQL."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

SUPERSEDED = "(superseded)"
RETENTION = timedelta(days=10)


@dataclass(frozen=True)
class Rules:
    low: int = 0
    on_low: str = "quarantine"
    on_repeat: str = "flag"
    on_orphan: str = "quarantine"


@dataclass(frozen=True)
class Row:
    row_id: str
    meter: str | None
    level: str | None
    tag: str | None
    site: str | None
    load: str
    at: datetime


@dataclass
class Reject:
    row: Row
    failed: list
    state: str = "open"  # or "admitted" by a run, or "replayed"
    resolved_at: datetime | None = None


def whole(text):
    return int(text.split(".")[0]) if text and re.fullmatch(r" *-?\d+(\.0)? *", text) else None


@dataclass
class Plain:
    sites: set
    rules: Rules = Rules()
    bronze: list = field(default_factory=list)
    rejects: dict = field(default_factory=dict)
    purged: set = field(default_factory=set)

    def disposition(self, rule):
        own = {
            "level_range_min": self.rules.on_low,
            "tag_unique": self.rules.on_repeat,
            "at_site_referential": self.rules.on_orphan,
            "not_seven": "flag",
        }
        return own.get(rule, "quarantine")

    def unloaded(self, state):
        loaded = {row.row_id for row in self.bronze}
        return [r for i, r in self.rejects.items() if r.state == state and i not in loaded]

    def judge(self):
        """By row: whether it won, the rules it fires, and whether they reject it."""
        rows = self.bronze + [reject.row for reject in self.unloaded("replayed")]
        best = {}
        for row in sorted(rows, key=lambda row: (row.at, row.load, row.row_id)):
            best[row.row_id if whole(row.meter) is None else whole(row.meter)] = row
        winners = set(best.values())
        tags = Counter(row.tag for row in winners)
        verdicts = {}
        for row in rows:
            level = whole(row.level)
            tests = {
                "id_coercible": row.meter and whole(row.meter) is None,
                "level_coercible": row.level and level is None,
                "level_range_min": level is not None and level < self.rules.low,
                "tag_unique": row in winners and row.tag and tags[row.tag] > 1,
                "at_site_referential": row.site and row.site not in self.sites,
                "not_seven": level == 7,
            }
            fired = sorted(name for name, fires in tests.items() if fires)
            is_rejected = "quarantine" in map(self.disposition, fired)
            verdicts[row] = row in winners, fired, is_rejected
        return verdicts

    def run(self, now, *, replay=False):
        trying = self.unloaded("open") if replay else []
        for reject in trying:
            reject.state, reject.resolved_at = "replayed", now
        while self._turn_back(trying):
            pass
        for row, (won, fired, is_rejected) in self.judge().items():
            reject = self.rejects.get(row.row_id)
            if won and not is_rejected:
                self.purged.discard(row.row_id)
                if reject and reject.state == "open":
                    reject.state, reject.resolved_at = "replayed" if replay else "admitted", now
            elif won and row.row_id not in self.purged:
                self.rejects[row.row_id] = Reject(row, fired)
            elif replay and reject and reject.state == "open":
                reject.failed = fired if is_rejected else [SUPERSEDED, *fired]

    def _turn_back(self, trying):
        verdicts = self.judge()
        fed = [(one, *verdicts[one.row], one in trying) for one in self.unloaded("replayed")]
        failing = [(one, fired) for one, won, fired, bad, new in fed if bad and (won or new)]
        losing = [(one, [SUPERSEDED, *fired]) for one, won, fired, _, new in fed if new and not won]
        for reject, fired in failing or losing:
            reject.state, reject.failed, reject.resolved_at = "open", fired, None
        return failing or losing

    def purge(self, now):
        verdicts = self.judge()
        held = [one for one in self.unloaded("replayed") if verdicts[one.row][0]]
        for row_id, reject in list(self.rejects.items()):
            if (reject.resolved_at or reject.row.at) < now - RETENTION and reject not in held:
                del self.rejects[row_id]
                self.purged |= {row_id} if reject.state == "open" else set()

    def kept(self):
        return sorted(
            (row.row_id, whole(row.meter), whole(row.level), fired)
            for row, (won, fired, is_rejected) in self.judge().items()
            if won and not is_rejected
        )

    def journal(self):
        return sorted((i, one.failed, one.state == "open") for i, one in self.rejects.items())

    def accounting(self):
        """Evaluated, quarantined and deduplicated: each counted, and none as a remainder."""
        verdicts = self.judge()
        open_ids = {i for i, one in self.rejects.items() if one.state == "open"}
        purged = sum(won and row.row_id in self.purged for row, (won, *_) in verdicts.items())
        losers = sum(not won and row.row_id not in open_ids for row, (won, *_) in verdicts.items())
        return len(self.kept()) + len(open_ids) + purged, len(open_ids) + purged, losers

    def failures(self):
        counts = Counter(rule for *_, fired in self.kept() for rule in fired)
        counts.update(r for _, failed, is_open in self.journal() if is_open for r in failed)
        for row, (won, fired, _) in self.judge().items():
            counts.update(fired if won and row.row_id in self.purged else ())
        del counts[SUPERSEDED]
        return dict(counts)
