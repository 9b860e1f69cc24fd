"""The paper's experiment: OPAL-Net as published, on ten categories of PASCAL-Part.

    python recipes/pascal_part.py trainval.tar.gz --out out/pascal-part

Download trainval.tar.gz from the PASCAL-Part page; the unpacked Annotations_Part folder works too.
"""

import argparse
from pathlib import Path

import opal_keras as opal
from opal_keras import evaluation
from opal_keras.rendering import contact_sheet

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path, help="trainval.tar.gz, or a folder of .mat files")
parser.add_argument("--out", type=Path, required=True, help="a new folder for the model, the samples and the report")
parser.add_argument("--epochs", type=int, default=110)
args = parser.parse_args()
if args.out.exists() and any(args.out.iterdir()):
    parser.error(f"{args.out} is not empty.")

try:
    data = opal.load_dataset(args.data)
except opal.OpalError as error:
    parser.error(str(error))
train, validation, test = data.split(seed=0)
print(f"{len(train)} objects to train on, {len(validation)} to validate, {len(test)} to test.")

model = opal.OpalNet(train.taxonomy, config="paper")
model.compile()
model.fit(train, validation_data=validation, epochs=args.epochs)
args.out.mkdir(parents=True, exist_ok=True)
model.save(args.out / "model.keras")

samples = [layout for category in data.taxonomy.names for layout in model.generate(category, count=8, seed=0)]
contact_sheet(samples, title="The first eight samples of each category").save(args.out / "samples.png")

if test:
    result = evaluation.evaluate(model, data, split="test")
    result.save(args.out)
    print(result)
