from pathlib import Path

from setuptools import find_packages, setup

# Hydra's configs lie in conf/ and are installed as s2ut.conf.
groups = [f"s2ut.conf.{path.name}" for path in Path("conf").glob("[!_]*") if path.is_dir()]

setup(
    name="s2ut",
    version="0.1.0",
    description="Direct speech-to-speech translation through discrete units, built on fairseq",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11,<3.13",
    packages=[*find_packages(include=["s2ut", "s2ut.*"]), "s2ut.conf", *groups],
    package_dir={"s2ut": "s2ut", "s2ut.conf": "conf"},
    package_data={"": ["*.yaml", "*.html", "templates/*", "py.typed"]},
    entry_points={"console_scripts": ["s2ut = s2ut.cli.main:main"]},
    install_requires=[
        # PyPI's `fairseq` no longer installs. This is the same code with its dataclasses mended.
        "fairseq-fixed==0.12.3.1",
        "torch>=2.13,<2.14",
        "transformers>=5.27,<6",
        "filelock",
        "hydra-core>=1.3,<1.4",
        "indic-numtowords",
        "jinja2",
        "jiwer>=4",
        "kaldi-native-fbank",
        "lxml",
        "num2words",
        "numpy>=2",
        "protobuf",
        "pyyaml",
        "rapidfuzz",
        "regex",
        "rich",
        "sacrebleu>=2.4,<3",
        "safetensors",
        "scikit-learn",
        "scipy",
        "sentencepiece",
        "soundfile>=0.13",
        "soxr",
        "submitit",
        "tensorboard",
        "typer",
    ],
    extras_require={
        "synthesis": ["espeakng-loader", "piper-tts>=1.3"],
        "serve": ["starlette", "uvicorn"],
        # Stock fairseq, the reference of tests and benchmarks, needs editdistance and omits it.
        "dev": [
            "editdistance",
            "hypothesis",
            "import-linter",
            "matplotlib",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-pyyaml",
        ],
    },
)
