from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.grow import grow


def CartGrower(examples, settings, threads):
    table = Table(examples, threads)
    return lambda rows, threads: grow(settings, table, threads, rows, last=rows is None)
