from hashlib import sha256

from collector.ledger.checkpoint import Tree, leaf_hash


def by_definition(leaves):
    """RFC 6962, section 2.1."""
    if len(leaves) < 2:
        return sha256(b"\x00" + leaves[0] if leaves else b"").digest()
    split = 1 << ((len(leaves) - 1).bit_length() - 1)
    return sha256(b"\x01" + by_definition(leaves[:split]) + by_definition(leaves[split:])).digest()


def test_every_size_has_the_standards_root_even_when_resumed_from_its_frontier():
    tree, leaves = Tree(), [str(number).encode() for number in range(130)]
    for size, leaf in enumerate(leaves):
        assert tree.root() == by_definition(leaves[:size])
        tree = Tree(tree.size, tree.frontier)
        tree.add(leaf_hash(leaf))
