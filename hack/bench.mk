.PHONY: bench bench-smoke

bench: ## compare the scheduling engine with Karpenter (takes some minutes)
	cd bench && go run .

bench-smoke: ## the same comparison, once, at the smallest size
	cd bench && go run . -smoke
