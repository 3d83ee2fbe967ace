"""Tiny models from transformers and timm, freshly initialised, each with a module to plant faults in."""

import timm
import torch
import transformers as hf

WORDS = 96
SIZES = {"vocab_size": WORDS, "hidden_size": 32, "num_hidden_layers": 2}
TRANSFORMER = SIZES | {"num_attention_heads": 4, "intermediate_size": 64}


def tokens():
    return {"input_ids": torch.randint(WORDS, (2, 12))}


def padded_tokens():
    mask = torch.ones(2, 12, dtype=torch.long)
    mask[1, 9:] = 0
    return {"input_ids": tokens()["input_ids"] * mask, "attention_mask": mask}


def llama():
    config = hf.LlamaConfig(**TRANSFORMER, num_key_value_heads=2, tie_word_embeddings=True)
    return hf.LlamaForCausalLM(config), tokens(), "model.layers.1.mlp"


def gpt2():
    config = hf.GPT2Config(vocab_size=WORDS, n_embd=32, n_layer=2, n_head=4, n_positions=16)
    return hf.GPT2LMHeadModel(config), tokens(), "transformer.h.1.attn"


def bert():
    model = hf.BertModel(hf.BertConfig(**TRANSFORMER, max_position_embeddings=16))
    return model, padded_tokens(), "encoder.layer.0.attention.self.key"


def t5():
    config = hf.T5Config(vocab_size=WORDS, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4)
    inputs = padded_tokens() | {"decoder_input_ids": torch.randint(WORDS, (2, 6))}
    return hf.T5ForConditionalGeneration(config), inputs, "decoder.block.0.layer.1.layer_norm"


def mamba():
    model = hf.MambaForCausalLM(hf.MambaConfig(**SIZES, state_size=4))
    return model, tokens(), "backbone.layers.0.mixer"


def images():
    return {"x": torch.randn(4, 3, 32, 32)}


def vit():
    sizes = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 2, "num_heads": 4}
    model = timm.create_model("vit_tiny_patch16_224", num_classes=10, **sizes)
    return model, images(), "blocks.1.mlp.act"


def convnext():
    sizes = {"depths": (1, 1, 2, 1), "dims": (8, 16, 24, 32)}
    model = timm.create_model("convnext_atto", num_classes=10, **sizes)
    return model, images(), "stages.2.blocks.1.mlp.fc2"


def mobilenet():
    model = timm.create_model("mobilenetv3_small_050", num_classes=10)
    return model, images(), "blocks.2.0.se"


ARCHITECTURES = [llama, gpt2, bert, t5, mamba, vit, convnext, mobilenet]
