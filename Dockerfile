FROM python:3.11-slim-bookworm

# No chromium-sandbox: that setuid helper needs CAP_SYS_ADMIN. Chromium uses user namespaces: see docs/browser.md.
# Tesseract comes with English. OCR_LANGUAGES names more, as in "deu fra".
ARG OCR_LANGUAGES=""
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium fonts-liberation tesseract-ocr \
        $(for language in $OCR_LANGUAGES; do echo "tesseract-ocr-$language"; done) \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.lock "/source[all]"

# These hold the signing key, downloaded models and what commands write. A new volume takes its folder's owner.
RUN useradd --create-home --uid 10001 collector \
    && install -d -o collector -g collector -m 700 \
        /home/collector/.config /home/collector/.cache /home/collector/work
USER collector
WORKDIR /home/collector/work

ENTRYPOINT ["collector"]
CMD ["--help"]
