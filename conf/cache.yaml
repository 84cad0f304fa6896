defaults:
  - command
  - _self_

prune: true  # false only shows what would be removed
days: 30  # entries that have not been used for this long are removed too; 0 empties the cache

hydra:
  job:
    name: cache
  help:
    header: Show what the cache holds, and remove the entries that are outdated or have not been used lately.
    footer: python -m ganzoo.cache days=7
