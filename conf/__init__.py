"""The Hydra configs. They ship in the wheel as `ganzoo.conf`."""
