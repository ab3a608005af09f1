import random

from cranesched.cache.fair_heap import FairHeap

PATHS = [("a", "a1"), ("a", "a2"), ("b",), ("c", "c1", "c11"), ("c", "c1", "c12"), ("c", "c2")]


def expected(items, keys, depth=0):
    """By plain recursion. Each item is its order and its path."""
    if len(items[0][1]) == depth:
        return min(items)
    names = {path[depth] for _, path in items}
    heads = {
        name: expected([one for one in items if one[1][depth] == name], keys, depth + 1) for name in names
    }
    return heads[min(names, key=lambda name: (keys[name], heads[name]))]


def test_it_agrees_with_a_walk_from_the_root():
    choose, items = random.Random(0), {}
    keys = {name: 0 for path in PATHS for name in path}

    def key_of(name, item):
        assert item in items
        return keys[name]

    heap = FairHeap(key_of)
    for _ in range(1000):
        for _ in range(choose.randint(1, 4)):
            item, action = choose.randrange(8), choose.random()
            if action < 0.35:
                items[item] = choose.random(), choose.choice(PATHS)
                heap.put(item, items[item][1], items[item][0])
            elif action < 0.75:
                items.pop(item, None)
                heap.discard(item)
            else:
                keys[name := choose.choice(list(keys))] = choose.randrange(3)
                heap.touch([name])
        first = heap.first()
        assert (first and items[first[1]]) == (expected(list(items.values()), keys) if items else None)
