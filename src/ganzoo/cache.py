"""python -m ganzoo.cache: show what the cache holds, and prune it."""

from collections import defaultdict

from ganzoo.cli.launch import command
from ganzoo.core import Config, NotNegative
from ganzoo.core.console import say, table
from ganzoo.data.cache_folder import entries
from ganzoo.files.paths import cache_home


@command("cache", prune=bool, days=NotNegative)
def main(config: Config) -> None:
    rows, kept, freed = defaultdict(list), 0, 0
    for entry in entries():
        reason = entry.outdated or ("not used lately" if entry.days_unused >= config["days"] else "")
        removed = bool(reason) and config["prune"] and entry.remove()
        state = f"{'removed' if removed else 'in use' if config['prune'] else 'to remove'}: {reason}" if reason else ""
        rows[entry.origin, entry.holds, state].append(entry)
        kept, freed = kept + entry.size * (not removed), freed + entry.size * removed
    if rows:
        table(
            ["set", "holds", "MB", "days unused", ""],
            (
                [origin, holds, f"{sum(entry.size for entry in own) / 1e6:,.1f}", int(own[0].days_unused), state]
                for (origin, holds, state), own in sorted(rows.items())
            ),
        )
    say(f"{cache_home()} holds {kept / 1e6:,.1f} MB." + f" Removed {freed / 1e6:,.1f} MB." * config["prune"])


if __name__ == "__main__":
    main()
