"""Where an object that is followed from plane to plane has ended."""

from dataclasses import dataclass

LEAST_CHANCE = 0.7
MEMORY = 0.7  # how much of a doubt is kept from one plane to the next
NECK, WIDENING = (
    0.4,
    1.3,
)  # an outline that has shrunk to this share of its area, and grows by this, is another's


@dataclass(frozen=True)
class Course:
    """The object's largest area so far, its least since then, and the chance that it is still there."""

    widest: int
    least: int
    chance: float = 1.0
    ended: bool = False

    def then(self, area: int, present: float, shown: bool = False) -> Course:
        """After one more plane, in which the refiner gives it a chance of `present`.

        One step past its end, the refiner finds something else to follow, so doubts must add up. A neck
        does not end an object that other planes have `shown` to go on.
        """
        chance = present * self.chance**MEMORY
        necked = not shown and self.least < NECK * self.widest and area > WIDENING * self.least
        least = area if area > self.widest else min(area, self.least)
        return Course(max(area, self.widest), least, chance, chance < LEAST_CHANCE or necked or not area)
