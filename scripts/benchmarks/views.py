"""How long a large profile takes to become each format, and its page to be drawn in Chromium.

The stacks are random paths through a made-up call graph, 30 to 50 frames with the waker's, and all
different. The page's time runs from the start of navigation to the first frame after drawing.
"""
import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import BPFPROF, REPO, Figures, best_of, require

MB = 1e6
FUNCTIONS, CALLEES, THREADS = 20_000, 4, 64

MEASURE_PAGE = """
const [library, blank, file, rounds] = process.argv.slice(1);
const painted = () => new Promise(done =>
  requestAnimationFrame(() => setTimeout(() => done(performance.now()))));

require(library).withBrowser(async browser => {
  const timed = async action => {
    const start = await browser.run(() => performance.now());

    await action();
    return await browser.run(painted) - start;
  };

  const cpuMs = async () => 1000 * (await browser.send("Performance.getMetrics")).metrics
    .find(metric => metric.name === "ThreadTime").value;

  for (let round = 0; round < rounds; round++) {
    await browser.open(blank);
    await browser.send("Performance.enable");

    const before = await cpuMs();

    await browser.open(file);
    console.log(JSON.stringify({
      draw: await browser.run(painted),
      "draw, CPU time of its main thread": await cpuMs() - before,
      zoom: await timed(() => browser.click({x: 300, y: 172})),
      search: await timed(() => browser.press("/", "7")),
      zoomed: await browser.run(() => !document.querySelector("#reset").disabled),
      stacks: await browser.run(() => tree.samples.length),
    }));
  }
});
"""


def write_profile(path: Path, count: int) -> None:
    choice = random.Random(1)
    callees = [choice.sample(range(FUNCTIONS), CALLEES) for _ in range(FUNCTIONS)]

    def walk(depth: int) -> list[str]:
        frames = [0]
        while len(frames) < depth:
            frames.append(choice.choice(callees[frames[-1]]))
        return [f"module{frame % 97}::function_{frame}" for frame in frames]

    stacks: dict[str, int] = {}
    while len(stacks) < count:
        sleeper = [f"worker-{choice.randrange(THREADS)}", *walk(choice.randint(15, 25)),
                   "do_syscall_64", "futex_wait", "schedule"]
        waker = ["try_to_wake_up", "do_syscall_64", *reversed(walk(choice.randint(7, 17))), "main"]
        stacks[";".join([*sleeper, "--", *waker])] = int(100 * choice.paretovariate(1.2))
    path.write_text("".join(f"{stack} {us}\n" for stack, us in stacks.items()))


def convert(source: Path, result: Path) -> float:
    start = time.monotonic()
    subprocess.run([BPFPROF, "report", "-i", source, "-o", result], check=True)
    return time.monotonic() - start


def memory_over_size(source: Path) -> float:
    """Of reading the same stacks as JSON. GNU time has only the child's own peak."""
    saved = source.with_suffix(".json")
    convert(source, saved)
    timed = subprocess.run([require("/usr/bin/time", "time"), "-f", "%M", BPFPROF, "report", "-i",
                            saved], check=True, capture_output=True)
    return 1024 * int(timed.stderr.split()[-1]) / saved.stat().st_size


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--stacks", type=int, default=100_000)
    arguments = parser.parse_args()
    require("chromium", "chromium")
    figures = Figures()
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "stacks.folded")
        write_profile(source, arguments.stacks)
        figures.add(f"{arguments.stacks:,} stacks, folded", source.stat().st_size / MB, "MB")
        results = {name: source.with_suffix(f".{name}") for name in ("html", "svg", "pprof")}
        seconds = best_of({name: partial(convert, source, result)
                           for name, result in results.items()}, min(arguments.rounds, 2))
        for name, result in results.items():
            figures.add(f"  report: to {name}", seconds[name], "s", digits=2)
            figures.add(f"  size as {name}", result.stat().st_size / MB, "MB", digits=1)
        figures.add("  report: memory, over the size of their JSON", memory_over_size(source),
                    at_most=2, digits=2)
        blank = Path(directory, "blank.html")
        blank.touch()
        rounds = [json.loads(line) for line in subprocess.check_output(
            [require("node", "nodejs"), "-e", MEASURE_PAGE, REPO / "tests/lib/browser.js",
             blank, results["html"], str(arguments.rounds)]).splitlines()]
    if not all(one["zoomed"] and one["stacks"] == arguments.stacks for one in rounds):
        sys.exit("the page does not have all the stacks, or did not zoom")
    for action in "draw", "draw, CPU time of its main thread", "zoom", "search":
        figures.add(f"  page: {action}", min(one[action] for one in rounds) / 1000, "s",
                    at_most=2 if action == "draw" else None, digits=2)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
