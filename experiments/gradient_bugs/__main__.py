import argparse

from experiments.gradient_bugs.cases import cases
from experiments.gradient_bugs.loops import describe, judge_loops, loop_cases
from experiments.gradient_bugs.study import run, tabulate

parser = argparse.ArgumentParser(description="Planted bugs and right gradients, judged by four checkers.")
parser.add_argument("--every", type=int, default=3, metavar="K", help="take every Kth bug of the grid; 1 takes all")
parser.add_argument("--seed", type=int, default=0, help="for the data and the points")
args = parser.parse_args()
chosen = list(cases(args.every, args.seed))
print(tabulate(chosen, *run(chosen)))
print(f"\n{describe(judge_loops(list(loop_cases())))}")
