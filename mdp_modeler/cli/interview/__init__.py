"""The interview of `init`, which asks what a reviewer of the spec would."""

from mdp_modeler.cli.interview.questions import interview

__all__ = ["interview"]
