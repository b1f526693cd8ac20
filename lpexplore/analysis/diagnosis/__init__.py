"""Why a result lies outside its budget. Runs only after a check has failed."""

from lpexplore.analysis.diagnosis.explain import Diagnosis, diagnose

__all__ = ["Diagnosis", "diagnose"]
