# Arguments of Lightning's Trainer. Add others with a plus: +trainer.deterministic=true.
accelerator: auto
devices: 1
num_nodes: 1
strategy: auto
precision: auto  # bf16-mixed where the hardware has it, and 32-true elsewhere
