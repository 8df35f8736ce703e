"""The course's data files. They may not be redistributed, so they are downloaded, and only when asked for."""

import hashlib
import os
from pathlib import Path

from jaxml.errors import InputError

BASE_URL = (
    "https://raw.githubusercontent.com/dibgerge/ml-coursera-python-assignments/"
    "d901c1ca71766bda9d5994af4a27a44f82ae3ae5/"
)
SHA256 = {
    "ex1data1.txt": "e69559fac1a2f68f704222629e603299bfa8aabfd88e81225e52e125484764a0",
    "ex1data2.txt": "c19f8051a03d4b73be5bb9a60ace1c2f24adba2947cc0028e0f184d5680d4d21",
    "ex2data1.txt": "ed7298995232c17a7f1bc50c9807cb7216337563e4a7c00bfcaa8f5d6bd32f02",
    "ex2data2.txt": "5d1fb3eca1b6328375375f5da8980f3458f1c727da4c1ca6e9163fc23b6ddcbc",
    "ex4weights.mat": "7eb93f42e50219a15de2378c7f8e4ecdd71005fc19e0e519cd52d5ce4d74e1f5",
    "ex5data1.mat": "4d48a9f7196c9367de427c5a52c40902b664104cbcc21b45a02523da097d29f6",
    "ex6data1.mat": "9353dfe2fa619fb0cb5cc1cd2bb85215728e54c2f7d7fad8a080cfa7e0088947",
    "ex6data2.mat": "2923df9a76f1c922e99b2cd51a4410eb11dc89334b68acb2202d4d96227ab724",
    "ex6data3.mat": "1218828095bf91d215622d00b2a5b8784c359e29d9d9c5734949b8e60c5bc231",
    "spamTrain.mat": "0a3cd4b24216f9570e868ac5655309d9a1c3c09a86106accc53d7e2c1088a57d",
    "spamTest.mat": "408de039b59570868ff44aea6b9ebc8af45a21685d1155b4edab6c8178c93731",
    "vocab.txt": "91e42a41b7a40759dca8bf5ad09cb90625405c37f4a93b3f77c1dcacdc46324e",
    "emailSample1.txt": "121826570a33d58be9098be58af906c31af1e9056bf0e0d2222fdd6948b04a79",
    "emailSample2.txt": "0ee5440e1d74b1f8ebf7a3adb12f2c51966650825c4f64e6c22e10c95374c4f7",
    "spamSample1.txt": "731bc9b6a4b18b5f9e3689e62ddc5bc61ecbaeb674dd803aa420923232bdeb63",
    "spamSample2.txt": "291c38518af649b7c78ef896866ee063aa2da20dab1f2e7c75cdf36e7ce9dd9d",
    "ex7data1.mat": "5d721742c31c9250e48e80e90472cb5f09ad280a0d93c766ec2559237033a096",
    "ex7data2.mat": "5acacf8399936b92b011e2af74473add8fbb66eaca500666e6eabdc61db7d991",
    "bird_small.mat": "2689a7b83cbe39dbbe3330ba92de8c13bec69e715c9dd9357dfdacb653ccb1d1",
    "bird_small.png": "c94f84c7103fb604a8b5b6df5a1e5e91145c183f6346585edc97d6d1d12648d5",
    "ex8data1.mat": "5db9006fd34b6836103c4d97b98c045a2fa74d8c9ceb417605f933d23be8bac0",
    "ex8data2.mat": "62caa57b1f2708272032b28663f942a74aa72ab856a932144ba650fb0240702a",
    "ex8_movies.mat": "82f917e1b0f352781ca65f5836694c8ef258e313020e46dc0bf06f004cedf13a",
    "ex8_movieParams.mat": "06be9c3a1afc2288d1ff20d5a90cdc2eb2095ec566af3768b4cd51b8faf77968",
    "movie_ids.txt": "6da716ca54b15f95a3c249fbf46a41588ab09cfad2ec9de6ee103f24d96f411e",
}
# Of these, only the name that git gives their contents is known.
GIT_BLOBS = {
    "ex3data1.mat": "371bd0c099fe5f471d01cab15aec6cb2c458f567",
    "ex4data1.mat": "371bd0c099fe5f471d01cab15aec6cb2c458f567",
    "ex7faces.mat": "3965bd1b1b57c4f93d617c8c85b1094d69cc4704",
}
_EXERCISE_OF = {
    "spam": 6,
    "vocab": 6,
    "email": 6,
    "bird": 7,
    "movie": 8,
}  # any other name starts with ex and its number


class MissingDataError(InputError):
    """A data file is in none of the places where it may be."""


def locate(name: str, beside: Path | None = None) -> Path:
    """Find a file in the config's folder (None: the current one), else in $JAXML_DATA, else where `fetch` puts it."""
    folders = [Path() if beside is None else beside.parent if beside.is_file() else beside]
    if chosen := os.environ.get("JAXML_DATA"):
        folders.append(Path(chosen).expanduser())
    relative = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on a name such as ~$book.xlsx)
    for folder in folders:
        if (folder / relative).is_file():
            return folder / relative
    if (fetched := _user_folder() / relative).is_file():
        return fetched
    if relative.name in SHA256 | GIT_BLOBS:
        advice = "It is one of the course's files: run `jaxml data fetch` to download them."
    else:
        advice = "Check its name and folder."
    places = "" if relative.is_absolute() else " in " + " or ".join(str(folder.resolve()) for folder in folders)
    raise MissingDataError(f"There is no file {name}{places}. {advice}")


def fetch(folder: str | Path | None = None, base_url: str = BASE_URL) -> Path:
    """Download the course's files that are missing or damaged, check their hashes, and return their folder."""
    import pooch

    folder = _user_folder() if folder is None else Path(folder)
    for name in SHA256 | GIT_BLOBS:
        url = f"{base_url.rstrip('/')}/{_in_repository(name)}"
        try:
            if name in SHA256:
                pooch.retrieve(url, f"sha256:{SHA256[name]}", fname=name, path=folder)
            else:
                _fetch_blob(url, folder / name, GIT_BLOBS[name])
        except ValueError:
            raise InputError(f"{url} does not have the known hash, so it was not kept. Try again later.") from None
        except OSError as error:
            raise InputError(
                f"Could not download {url} to {folder}: {error}. Check the connection and the folder, or copy the "
                "course's files to a folder of your own and set JAXML_DATA to it."
            ) from None
    return folder


def _fetch_blob(url: str, path: Path, blob_id: str) -> None:
    """As pooch.retrieve, which cannot check this kind of hash."""
    import pooch
    from pooch.utils import temporary_file

    if path.is_file() and git_blob_id(path.read_bytes()) == blob_id:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with temporary_file(path.parent) as draft:
        pooch.HTTPDownloader()(url, draft, None)
        if git_blob_id(Path(draft).read_bytes()) != blob_id:
            raise ValueError(url)
        Path(draft).replace(path)


def git_blob_id(content: bytes) -> str:
    """What `git hash-object` prints.

    >>> git_blob_id(b"")
    'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391'
    """
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _in_repository(name: str) -> str:
    exercise = next((number for start, number in _EXERCISE_OF.items() if name.startswith(start)), name[2])
    return f"Exercise{exercise}/Data/{name}"


def _user_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("jaxml", appauthor=False) / "course"
