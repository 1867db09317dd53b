from sapwood.learn.cart.grow import CartGrower
from sapwood.learn.greedy.id3 import ID3Settings

weigh_tests = None


def id3_grower(examples, max_depth, min_gain, threads):
    return CartGrower(examples, ID3Settings(max_depth, min_gain), threads)
