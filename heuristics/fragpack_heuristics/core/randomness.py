"""Random numbers that are cheap, and the same compiled and interpreted."""

import cython

if not cython.compiled:
    from fragpack_heuristics.core.native import Float, Int, Word, log

_MULTIPLIER = cython.declare(Word, 6364136223846793005)
_INCREMENT = cython.declare(Word, 1442695040888963407)
_ALL_BITS = cython.declare(Word, 0xFFFFFFFFFFFFFFFF)


@cython.final
@cython.cclass
class Random:
    """The high bits of a 64-bit congruential generator."""

    word: Word

    def __init__(self, seed: int) -> None:
        self.word = seed

    @cython.cfunc
    @cython.nogil
    def below(self, count: Int) -> Int:
        self.word = (self.word * _MULTIPLIER + _INCREMENT) & _ALL_BITS
        return (cython.cast(Int, self.word >> 33) * count) >> 31

    @cython.cfunc
    @cython.nogil
    def tolerated_loss(self, temperature: Float) -> Float:
        """Metropolis' rule, drawn before the change so that a hopeless one can stop early."""
        return -temperature * log((self.below(1 << 30) + 1.0) / (1 << 30))
