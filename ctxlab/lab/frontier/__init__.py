"""Quality against the tokens really spent, and against cost, for several strategies over several budgets."""

from ctxlab.lab.frontier.result import Frontier
from ctxlab.lab.frontier.run import frontier

__all__ = ["Frontier", "frontier"]
