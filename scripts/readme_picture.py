"""Draw the README's picture: what a default campaign finds on a synthetic table.

python scripts/readme_picture.py    # needs kaleido and a Chromium browser
"""

from pathlib import Path

from PIL import Image

from botorch_pareto_shell import Campaign, plots
from botorch_pareto_shell.datasets import synthetic

PICTURE = Path(__file__).parents[1] / "docs" / "figures" / "campaign.png"
OBJECTIVES = {"y1": "max", "y2": "max"}
ROUNDS, BATCH = 8, 8
LEGEND = {"Picked": "Measured", "Front": "On the Pareto front", "Beyond the 1-shell": "Other rows"}


def main() -> None:
    truth = synthetic("bat")
    campaign = Campaign(truth.assign(y1=None, y2=None), OBJECTIVES)
    for _ in range(ROUNDS):
        campaign.observe(truth.loc[campaign.suggest(BATCH).index])

    measured, front = campaign.measured.index, Campaign(truth, OBJECTIVES).front().index
    title = (
        f"{len(measured)} measurements among {len(truth):,} synthetic rows find "
        f"{front.isin(measured).sum()} of the {len(front)} best trade-offs"
    )
    figure = plots.plot_strata(truth, OBJECTIVES, shell=1, picks=measured)
    figure.for_each_trace(lambda trace: trace.update(name=LEGEND[trace.name]))
    figure.update_layout(title={"text": title, "x": 0.5, "y": 0.97}, legend={"y": 0.9})
    figure.write_image(PICTURE, width=720, height=340, scale=1.25)
    Image.open(PICTURE).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(PICTURE)


if __name__ == "__main__":
    main()
