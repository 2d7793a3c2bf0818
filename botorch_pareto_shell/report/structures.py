"""Molecules as pictures that a page can hold."""

import re
from base64 import b64encode

from ..features.kinds.molecules import parsed
from ..support.errors import import_extra

_WIDTH, _HEIGHT = 190, 110
# A larger molecule cannot be made out at this size, and takes long to lay out.
_MOST_ATOMS = 100
# Every bond repeats its classes and SVG's own defaults.
_NEEDLESS = re.compile(
    r" class='[^']*'|fill-rule:evenodd;"
    r"|stroke-(linecap:butt|linejoin:miter|opacity:1|width:1.0px)\b;?"
)


def structures(smiles: list[str]) -> list[str]:
    """For each string, the address of an SVG image that holds the image itself, or else "".

    A browser runs no script in an image, whatever labels the string gives its atoms.
    """
    drawing = import_extra("rdkit.Chem.Draw.rdMolDraw2D", "chemistry")
    images = []
    for molecule in list(parsed(smiles)):
        if molecule is None or molecule.GetNumAtoms() > _MOST_ATOMS:
            images.append("")
            continue
        # With the browser's letters in place of outlines, the image is smaller.
        canvas = drawing.MolDraw2DSVG(_WIDTH, _HEIGHT, -1, -1, True)
        options = canvas.drawOptions()
        options.clearBackground, options.bondLineWidth, options.minFontSize = False, 1, 9
        options.fixedBondLength = 20  # Or a solvent would be blown up to the size of a ligand.
        drawing.PrepareAndDrawMolecule(canvas, molecule)
        canvas.FinishDrawing()
        svg = _NEEDLESS.sub("", canvas.GetDrawingText())
        images.append(f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}")
    return images
