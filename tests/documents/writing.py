"""Real files of each format."""

import ctypes
import textwrap

import docx
import pypdfium2 as pdfium
from pypdfium2 import raw

SCAN = None
"""In place of a page's lines: a page that is only a picture."""


def _add_line(document, page, text, height):
    line = raw.FPDFPageObj_NewTextObj(document, b"Helvetica", 10)
    characters = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
    raw.FPDFText_SetText(line, ctypes.cast(characters, raw.FPDF_WIDESTRING))
    raw.FPDFPageObj_Transform(line, 1, 0, 0, 1, 50, height)
    raw.FPDFPage_InsertObject(page, line)


def write_pdf(path, pages):
    """Each page is a list of lines, or `SCAN`."""
    with pdfium.PdfDocument.new() as document:
        for lines in pages:
            page = document.new_page(595, 842)
            if lines is SCAN:
                picture = pdfium.PdfImage.new(document)
                picture.set_bitmap(pdfium.PdfBitmap.new_native(8, 8, raw.FPDFBitmap_BGR))
                page.insert_obj(picture)
            for at, text in enumerate(lines or ()):
                _add_line(document, page, text, 800 - 13 * at)
            page.gen_content()
        document.save(path)


def write_docx(path, sections):
    """Each section is a heading and its blocks: paragraphs, or tables as lists of rows."""
    document = docx.Document()
    for title, blocks in sections:
        document.add_heading(title)
        for block in blocks:
            if isinstance(block, str):
                document.add_paragraph(block)
                continue
            table = document.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
    document.save(str(path))


def pdf_with_bookmarks(lines, titles):
    """One page, written out here because PDFium can't add bookmarks. Readers rebuild its offsets."""
    text = " ".join(f"({line}) '" for line in lines)
    stream = f"BT /F 10 Tf 13 TL 50 800 Td {text} ET"
    font = "<</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>"
    objects = [
        "<</Type /Catalog /Pages 2 0 R /Outlines <</First 5 0 R>>>>",
        "<</Type /Pages /Kids [3 0 R] /Count 1>>",
        f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R /Resources {font}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        *(f"<</Title ({t}) /Dest [3 0 R /Fit] /Next {n} 0 R>>" for n, t in enumerate(titles, 6)),
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer <</Root 1 0 R>>\n%%EOF".encode()


def write_file(path, pages):
    """Pages of paragraphs, in the format that the name says."""
    sections = [(f"Section {at + 1}", paragraphs) for at, paragraphs in enumerate(pages)]
    if path.suffix == ".pdf":
        write_pdf(
            path, [[line for text in page for line in textwrap.wrap(text, 95)] for page in pages]
        )
    elif path.suffix == ".docx":
        write_docx(path, sections)
    elif path.suffix == ".html":
        parts = (f"<h2>{title}</h2><p>{'</p><p>'.join(texts)}</p>" for title, texts in sections)
        path.write_text("".join(parts), "utf-8")
    else:
        parts = ("\n\n".join([f"## {title}", *texts]) for title, texts in sections)
        path.write_text("\n\n".join(parts), "utf-8")
