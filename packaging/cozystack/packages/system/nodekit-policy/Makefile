export NAME=nodekit-policy
export NAMESPACE=cozy-system

include ../../../hack/package.mk

test:
	helm unittest .

update:
	$(or $(NODEKIT),$(error set NODEKIT to a checkout of nodekit))/packaging/cozystack/vendor.sh ../../..
