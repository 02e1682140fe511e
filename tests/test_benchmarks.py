"""The benchmarks are too slow to run here, but they use the source's inner names and must keep up with them."""

import importlib
import pkgutil

import benchmarks


def test_every_benchmark_can_be_imported():
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in names}
    assert {name for name, module in modules.items() if hasattr(module, "main")} >= {"sitting", "screen", "store"}
