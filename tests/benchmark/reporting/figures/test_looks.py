from graphprompt_bench.benchmark.reporting.figures.looks import BUILT_IN, look_of, looks_of


def test_no_two_built_in_methods_look_alike():
    assert len(set(BUILT_IN.values())) == len(BUILT_IN)


def test_a_plug_in_never_looks_like_a_built_in_method():
    markers = {look_of(f"mine_{number}").marker for number in range(50)}
    assert markers.isdisjoint(marker for _, marker in BUILT_IN.values())


def test_a_methods_variants_keep_its_colour_and_leave_other_methods_their_looks():
    looks = looks_of({"VGP": "vgp", **{f"rank {rank}": "vgp" for rank in range(5)}, "ProNoG": "pronog"})
    assert len({(look.colour, look.marker) for look in looks.values()}) == 7
    assert looks["VGP"] == look_of("vgp")
    assert looks["ProNoG"] == look_of("pronog")
    assert looks["rank 4"].colour == look_of("vgp").colour
