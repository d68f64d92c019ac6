"""The ten public sets: where each comes from, and how large it is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.datasets.images import listings


@dataclass(frozen=True)
class Download:
    """`unpacks` are the paths needed from an archive. `page` is where to get a file that needs a form."""

    url: str
    md5: str | None
    unpacks: tuple[str, ...] = ()
    page: str | None = None

    @property
    def remote(self) -> Remote:
        return Remote(self.url, self.md5 and f"md5:{self.md5}")


@dataclass(frozen=True)
class Release:
    """`sizes` are train, validation and test. `folder` is torchvision's, so its downloads can be reused."""

    read: Callable[[Path], listings.Listing]
    classes: int
    sizes: tuple[int, int, int]
    downloads: list[Download]
    folder: str = ""


_CALTECH = "https://data.caltech.edu/records/65de6-vp158/files"
_CORNELL = "https://dl.allaboutbirds.org"
_ERDA = "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370"
_ETH = "http://data.vision.ee.ethz.ch/cvl"
_OXFORD = "https://www.robots.ox.ac.uk/~vgg/data"
_STANFORD = "http://vision.stanford.edu/aditya86/ImageNetDogs"
_TORONTO = "https://www.cs.toronto.edu/~kriz"
_UFLDL = "http://ufldl.stanford.edu/housenumbers"

RELEASES = {
    "dtd": Release(
        listings.dtd,
        classes=47,
        sizes=(1_880, 1_880, 1_880),
        folder="dtd",
        downloads=[
            Download(
                f"{_OXFORD}/dtd/download/dtd-r1.0.1.tar.gz", "fff73e5086ae6bdbea199a49dfb8a4c1", ("dtd",)
            )
        ],
    ),
    "cub": Release(
        partial(listings.birds, name="CUB_200_2011"),
        classes=200,
        sizes=(5_394, 600, 5_794),
        downloads=[
            Download(f"{_CALTECH}/CUB_200_2011.tgz", "97eceeb196236b17998738112f37df78", ("CUB_200_2011",))
        ],
    ),
    "nabirds": Release(
        partial(listings.birds, name="nabirds"),
        classes=555,
        sizes=(21_536, 2_393, 24_633),
        downloads=[
            Download(
                "nabirds.tar.gz", "df21a9e4db349a14e2b08adfd45873bd", ("nabirds",), page=f"{_CORNELL}/nabirds"
            )
        ],
    ),
    "dogs": Release(
        listings.dogs,
        classes=120,
        sizes=(10_800, 1_200, 8_580),
        folder="stanford-dogs",
        downloads=[
            Download(f"{_STANFORD}/lists.tar", None, ("train_list.mat", "test_list.mat")),
            Download(f"{_STANFORD}/images.tar", None, ("Images",)),
        ],
    ),
    "flowers": Release(
        listings.flowers,
        classes=102,
        sizes=(1_020, 1_020, 6_149),
        folder="flowers-102",
        downloads=[
            Download(f"{_OXFORD}/flowers/102/imagelabels.mat", "e0620be6f572b9609742df49c70aed4d"),
            Download(f"{_OXFORD}/flowers/102/setid.mat", "a5357ecc9cb78c4bef273ce3793fc85c"),
            Download(f"{_OXFORD}/flowers/102/102flowers.tgz", "52808999861908f626f3c1f4e79d11fa", ("jpg",)),
        ],
    ),
    "food101": Release(
        listings.food101,
        classes=101,
        sizes=(60_600, 15_150, 25_250),
        downloads=[Download(f"{_ETH}/food-101.tar.gz", "85eeb15f3717b99a5da872d97d918f87", ("food-101",))],
    ),
    "cifar100": Release(
        partial(listings.cifar, classes=100),
        classes=100,
        sizes=(40_000, 10_000, 10_000),
        downloads=[
            Download(
                f"{_TORONTO}/cifar-100-python.tar.gz",
                "eb9058c3a382ffc7106e4002c42a8d85",
                ("cifar-100-python",),
            )
        ],
    ),
    "cifar10": Release(
        partial(listings.cifar, classes=10),
        classes=10,
        sizes=(40_000, 10_000, 10_000),
        downloads=[
            Download(
                f"{_TORONTO}/cifar-10-python.tar.gz",
                "c58f30108f718f92721af3b95e74349a",
                ("cifar-10-batches-py",),
            )
        ],
    ),
    "gtsrb": Release(
        listings.gtsrb,
        classes=43,
        sizes=(21_312, 5_328, 12_630),
        folder="gtsrb",
        downloads=[
            Download(
                f"{_ERDA}/GTSRB-Training_fixed.zip", "513f3c79a4c5141765e10e952eaa2478", ("GTSRB/Training",)
            ),
            Download(
                f"{_ERDA}/GTSRB_Final_Test_Images.zip",
                "c7e4e6327067d32654124b0fe9e82185",
                ("GTSRB/Final_Test",),
            ),
            Download(
                f"{_ERDA}/GTSRB_Final_Test_GT.zip", "fe31e9c9270bbcd7b84b7f21a9d9d9e5", ("GT-final_test.csv",)
            ),
        ],
    ),
    "svhn": Release(
        listings.svhn,
        classes=10,
        sizes=(58_605, 14_652, 26_032),
        downloads=[
            Download(f"{_UFLDL}/train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"),
            Download(f"{_UFLDL}/test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"),
        ],
    ),
}
