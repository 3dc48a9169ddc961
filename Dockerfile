FROM python:3.15-slim

# For a GPU, name a CUDA index or https://pypi.org/simple.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" "torch>=2.16,<3"

WORKDIR /opt/haludet
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir ".[serve,data,documents,tables]"

# The options that choose models, such as --careful. Give `serve` the same ones.
ARG MODELS=""
ENV HF_HOME=/opt/models
RUN haludet download $MODELS

ENV HF_HUB_OFFLINE=1 HOME=/tmp USER=haludet
USER 10001
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["haludet", "serve", "--host", "0.0.0.0", "--port", "8000"]
