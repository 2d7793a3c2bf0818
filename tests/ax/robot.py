"""A runner whose trials end at once, with their parameters as their metadata."""

from ax.api.protocols.runner import IRunner, TrialStatus


class Robot(IRunner):
    def run_trial(self, trial_index, parameterization):
        return dict(parameterization)

    def poll_trial(self, trial_index, trial_metadata):
        return TrialStatus.COMPLETED
