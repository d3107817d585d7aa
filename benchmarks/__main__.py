"""Run every speed benchmark: python -m benchmarks [NAME ...]"""

import pkgutil
import subprocess
import sys

import benchmarks

names = [
    module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name.startswith("speed_")
]
failed = []
for name in sys.argv[1:] or names:
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else None)
