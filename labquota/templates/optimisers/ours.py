class Ours:
    """Draws candidates at random, and orders those nearest to its best design so far."""

    def __init__(self, space, rng, candidates=200):
        self.space, self.rng, self.candidates, self.seen = space, rng, candidates, []

    def ask(self, n):
        designs = self.space.draw(self.candidates, self.rng)
        _, best = max(self.seen, key=lambda pair: pair[0], default=(0, designs[0]))
        distances = abs(self.space.encode(designs) - self.space.encode([best])).sum(axis=1)
        return [designs[row] for row in distances.argsort()[:n]]

    def tell(self, designs, scores):  # A higher score is always better.
        self.seen += zip(scores, designs, strict=True)
