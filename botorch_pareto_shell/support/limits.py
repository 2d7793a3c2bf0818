"""The largest inputs that are accepted. Anything larger is refused before the work on it starts."""

from typing import NamedTuple


class Limit(NamedTuple):
    most: int
    what: str
    advice: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise ValueError(
                f"Expected at most {self.most:,} {self.what}, got {count:,}. {self.advice}"
            )


ROWS = Limit(5_000_000, "rows", "Stream it from Parquet: see screen_dataset or the stream command.")
FEATURES = Limit(10_000, "features, counting each category and fingerprint bit", "Name fewer.")
VALUES = Limit(500_000_000, "feature values (rows times features)", "Use fewer of either.")
OBJECTIVES = Limit(12, "objectives", "Turn some of them into constraints.")
OUTCOMES = Limit(24, "outcomes, as objectives and constraints together", "Name fewer.")
OBSERVATIONS = Limit(10_000, "measured rows for a model", "Keep the best and a sample of the rest.")
BATCH = Limit(1_536, "rows in one batch", "Ask again for the rest.")
#: A design with more combinations is sampled, unless more are asked for. It fits an Excel sheet.
DESIGN_ROWS = 1_000_000
