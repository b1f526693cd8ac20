"""`hunt`: search for a failure, shrink it, and say when it happens."""

from lpexplore.study.hunting.counterexample import Counterexample, hunt

__all__ = ["Counterexample", "hunt"]
