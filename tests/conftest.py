def pytest_configure(config):
    """The process that only hands tests to the workers needs no fixtures, and would import torch before they start."""
    if not config.getoption("numprocesses", None):
        config.pluginmanager.import_plugin("shared_fixtures")
