from dataclasses import dataclass

from sapwood.learn.greedy.cart import CartSettings


@dataclass(frozen=True, eq=False)
class Settings(CartSettings):
    handicap_levels: bool = False

    def charged(self, schema):
        return schema.n_levels > (8 if self.handicap_levels or self.level_penalty else 2**40)
