"""Whether follow-up that is open, or an order that differs, earns a card."""
