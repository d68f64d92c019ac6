"""The graph encoders' weights by tag. Checksums are git blob ids, the only hashes these files have."""

from pathlib import Path

from graphprompt_bench.backbones.gnn import edgeprompt_releases
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.weights import Weights

GITHUB = "https://raw.githubusercontent.com"
HU = f"{GITHUB}/snap-stanford/pretrain-gnns/8b20528a83b8869ce16451305b32c827258d19a3"
GRAPHCL = f"{GITHUB}/Shen-Lab/GraphCL/b4d7501a2090f94ca0871beb4ec97bf071eaed0f"
SIMGRACE = f"{GITHUB}/junxia97/SimGRACE/badf37130438416b094f7f58dbd8311123a3950b"
BUNDLED = Path(__file__).parent.parent / "bundled"


def _release(domain: str, objective: str, url: str, blob: str) -> dict[str, Weights]:
    """`supervised_X` is objective X followed by supervised training. Protein tags start with `bio_`."""
    modality: Modality = "protein" if domain == "bio" else "molecule"
    data = "PPI ego networks" if domain == "bio" else "ZINC15"
    if domain == "chem" and objective.startswith("supervised"):
        data = "ChEMBL" if objective == "supervised" else "ZINC15, then ChEMBL"
    tag = f"bio_{objective}" if domain == "bio" else objective
    return {tag: Weights(Remote(url, f"git-blob:{blob}"), data, objective, modality)}


def _by_hu(domain: str, encoder: str, **blobs: str) -> dict[str, Weights]:
    prefix = "model_gin/" if encoder == "gin" else f"model_architecture/{encoder}_"
    tags: dict[str, Weights] = {}
    for objective, blob in blobs.items():
        tags |= _release(domain, objective, f"{HU}/{domain}/{prefix}{objective}.pth", blob)
    return tags


def _contrastive(domain: str, **blobs: str) -> dict[str, Weights]:
    tags: dict[str, Weights] = {}
    for objective, blob in blobs.items():
        if objective == "graphcl":
            url = f"{GRAPHCL}/transferLearning_MoleculeNet_PPI/{domain}/models_graphcl/graphcl_80.pth"
        else:
            url = f"{SIMGRACE}/transfer_learning/{domain}/models_simgrace/{objective}.pth"
        tags |= _release(domain, objective, url, blob)
    return tags


GIN = {
    "zinc_descriptors": Weights(
        BUNDLED / "gin_zinc_descriptors.safetensors", "ZINC-250k", "descriptors", "molecule"
    ),
    "zinc_edgepred": Weights(BUNDLED / "gin_zinc_edgepred.safetensors", "ZINC-250k", "edge_pred", "molecule"),
    **_by_hu(
        "chem",
        "gin",
        supervised_edgepred="2cae8e4b2207f8de1b2ec1ab25a1cdef29ab76a7",
        contextpred="60912ba5a4562639c0492dd3e446b2da5a828c2d",
        edgepred="2a5311ea63caa598130aec65c64bc0ae09779856",
        infomax="779a0924f02cc347d11b8c92f21ecfda289f7b70",
        masking="821fce4a9e77fc1a1794ee0859499d0087a56e5e",
        supervised="b0257d2181fcddf100db41bf982dc7dad1313ad5",
        supervised_contextpred="f2b12b211eace32c070c241b5047484f8fec9b7a",
        supervised_infomax="eda3919ca23386527aacf4480b0b49bdaaf4a963",
        supervised_masking="1f8de843feb5b51e73488a95096283028820583e",
    ),
    **_by_hu(
        "bio",
        "gin",
        supervised_edgepred="a7976f61647043b83ca4d600e11d420490d8303f",
        contextpred="990280d32edf61f63f4d958b58093f6013af46f7",
        edgepred="ae51404ee0d2eaa14af94f1cce787fc0be034b27",
        infomax="83e35a46ab22eb2a6a037e87095c5c410caf83e8",
        masking="f004bc3d56fba7592dca844889f1d8f6b24d181c",
        supervised="c05d8a069de76dcab6de7798ef23ebd472e240aa",
        supervised_contextpred="bb69c1617bf388c03f45ee1832ce9ca70cb222e5",
        supervised_infomax="a871b4151e42b7468ef76ca5c3ec37c0e494ba41",
        supervised_masking="77063d1ae581f1beece3e4109b9faa23e862c2fb",
    ),
    **_contrastive(
        "chem",
        graphcl="72522e83c6cba4cc2428c8fd16d5006a8611a363",
        simgrace_20="57fe65be0e9735f501ea095430544d83ac95f516",
        simgrace_40="d8d1e75f80905b700185f8268ad0320382c877a0",
        simgrace_60="d08c28a239b3b2ef6ec10f6a1f7486048eaa9c63",
        simgrace_80="54749759a4441f9ec4e88fe9c4c298c5c3376a71",
        simgrace_100="3179d1621db663c6db252a979ab68c9b1e186639",
    ),
    **_contrastive(
        "bio",
        graphcl="d95b2d8c8440358dbda1b5af65bcc507d8ab8c1a",
        simgrace_20="36deffe6ed492323a24b6d22b9719dd0aca8a12c",
        simgrace_40="c3fc6b2f455adbe9e611bd95ea2b377d1f44a1c9",
        simgrace_60="a52cacd6709553b615164769508c1d9fb517b1ca",
        simgrace_80="3b374c92a91777397bd6bebd7369a35fa19efc68",
        simgrace_100="3b374c92a91777397bd6bebd7369a35fa19efc68",  # the same file as at 80 epochs
    ),
    **edgeprompt_releases.GIN,
}
GCN = {
    **_by_hu(
        "chem",
        "gcn",
        supervised_contextpred="6eecc9fa46331d5016060a8f75bfe9ac246c2fdd",
        contextpred="11d1815f41cbca02a4ba457f08211f319bb1e1fd",
        supervised="ceec38e7569ac6efc24af47a62f65eb742fba02f",
    ),
    **_by_hu(
        "bio",
        "gcn",
        supervised_masking="a0bf25c735bf141e11a6be07c6fdc99eaab4380f",
        masking="5015278aa4c2562249380285480a9ccfe046555f",
    ),
    **edgeprompt_releases.GCN,
}
GRAPHSAGE = {
    **_by_hu(
        "chem",
        "graphsage",
        supervised_contextpred="0b5199c51d0639a227142cf0b5607d86dbbc694a",
        contextpred="1db4e11e17af0514f6bbea9444f5160940d1423d",
        supervised="fd51375f5fed325c79af8891a6522a7759224705",
    ),
    **_by_hu(
        "bio",
        "graphsage",
        supervised_masking="465a39ab692223b82ce02e693f8b1edf690a8d2e",
        masking="5a337ab008295c1a579b53f63930d9042d3c8d8e",
    ),
}
GAT = {
    **_by_hu(
        "chem",
        "gat",
        supervised_contextpred="c44701db22d9261a9c6cdbb1f560fb21c53d5308",
        contextpred="206a124bcbf3f3a32f27d61650f4c56397e7b024",
        supervised="c6d3b3ead159768f5eefbd96ab77e361285b9d49",
    ),
    **_by_hu(
        "bio",
        "gat",
        supervised_masking="b8d89777ca47cb57545271147f54242708ddc1b9",
        masking="6a706540fcded0c131db5a51fa5b7bef0c9d0c8e",
    ),
}
