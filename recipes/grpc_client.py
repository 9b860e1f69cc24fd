"""Ask TensorFlow Serving for eight horses in one call. It needs `pip install tensorflow-serving-api`.

python recipes/grpc_client.py localhost:8500 opal
"""

import sys
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def horses(model: str, count: int = 8) -> predict_pb2.PredictRequest:
    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = model, "serving_default"
    request.inputs["category"].CopyFrom(tf.make_tensor_proto(["horse"] * count))
    request.inputs["parts"].CopyFrom(tf.make_tensor_proto([""] * count))
    request.inputs["seed"].CopyFrom(tf.make_tensor_proto(list(range(count)), tf.int64))
    request.output_filter.extend(["png_bytes", "error"])
    return request


if __name__ == "__main__":
    with grpc.insecure_channel(sys.argv[1]) as channel:
        reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(horses(sys.argv[2]), timeout=30)
    pictures, errors = reply.outputs["png_bytes"].string_val, reply.outputs["error"].string_val
    for seed, (picture, error) in enumerate(zip(pictures, errors, strict=True)):
        if error:
            sys.exit(error.decode())
        Path(f"horse-{seed}.png").write_bytes(picture)
