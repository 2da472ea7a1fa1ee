"""The reference launches, built through the public API."""

from layoutalg.kernels import GridwisePermute, ImageToColumn


def image_to_column(case):
    config = {name: value for name, value in case["config"].items() if name != "dtype_size"}
    k = ImageToColumn(**config)
    return k, k.make_kargs(**case["kargs"])


def permute(case):
    config = case["config"]
    k = GridwisePermute(
        block_size=config["BlockSize"],
        n_per_block=config["NPerBlock"],
        h_per_block=config["HPerBlock"],
        w_per_block=config["WPerBlock"],
        in_block_lds_extra_w=config["InBlockLdsExtraW"],
        thread_cluster_lengths=config["InBlockTransferThreadClusterLengths"],
        thread_cluster_arrange_order=config["InBlockTransferThreadClusterArrangeOrder"],
        src_vector_dim=config["SrcVectorDim"],
        dst_vector_dim=config["DstVectorDim"],
        src_scalar_per_vector=config["SrcScalarPerVector"],
        dst_scalar_per_vector=config["DstScalarPerVector"],
        dtype=config["InDataType"],
        out_dtype=config["OutDataType"],
    )
    return k, k.make_argument(
        case["in_lengths"], case["in_strides"], case["out_lengths"], case["out_strides"]
    )
