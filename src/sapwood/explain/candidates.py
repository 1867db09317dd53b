Candidate = cart_candidates = None
