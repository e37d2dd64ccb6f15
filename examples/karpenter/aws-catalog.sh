#!/bin/sh
# Writes types.yaml for --instance-types: a region's instance types, with their Linux on-demand and
# spot prices in each zone. It needs the AWS command line and jq, and leaves four JSON files beside it.
set -eu
: "${AWS_REGION:?set it to a region, such as us-east-1}"
aws ec2 describe-instance-types --output json > types.json
aws ec2 describe-instance-type-offerings --location-type availability-zone --output json > zones.json
aws ec2 describe-spot-price-history --product-descriptions Linux/UNIX \
  --start-time "$(date -u +%FT%TZ)" --output json > spot.json
aws pricing get-products --region us-east-1 --service-code AmazonEC2 --output json --filters \
  Type=TERM_MATCH,Field=regionCode,Value="$AWS_REGION" Type=TERM_MATCH,Field=operatingSystem,Value=Linux \
  Type=TERM_MATCH,Field=preInstalledSw,Value=NA Type=TERM_MATCH,Field=tenancy,Value=Shared \
  Type=TERM_MATCH,Field=capacitystatus,Value=Used Type=TERM_MATCH,Field=marketoption,Value=OnDemand > on-demand.json
jq --slurpfile zones zones.json --slurpfile demand on-demand.json --slurpfile spot spot.json '
  (.InstanceTypes | INDEX(.InstanceType)) as $types
  | ([$demand[0].PriceList[] | fromjson | {key: .product.attributes.instanceType,
      value: (.terms.OnDemand[]?.priceDimensions[].pricePerUnit.USD | tonumber)} | select(.value > 0)] | from_entries) as $prices
  | [($zones[0].InstanceTypeOfferings[] | [.InstanceType, .Location, "on-demand", $prices[.InstanceType]]),
     ($spot[0].SpotPriceHistory[] | [.InstanceType, .AvailabilityZone, "spot", (.SpotPrice | tonumber)])]
  | {instanceTypes: [unique_by(.[:3])[] | select(.[3]) as [$name, $zone, $market, $price] | $types[$name] // empty
    | select(.ProcessorInfo.SupportedArchitectures | index("x86_64") or index("arm64"))
    | {name: $name, price: $price,
       capacity: {cpu: .VCpuInfo.DefaultVCpus, memory: "\(.MemoryInfo.SizeInMiB)Mi",
         pods: (.NetworkInfo | .NetworkCards[0].MaximumNetworkInterfaces * (.Ipv4AddressesPerInterface - 1) + 2),
         "nvidia.com/gpu": ([.GpuInfo.Gpus[]? | select(.Manufacturer == "NVIDIA").Count] | add // 0)},
       labels: ({"topology.kubernetes.io/zone": $zone, "karpenter.sh/capacity-type": $market,
         "kubernetes.io/arch": (if .ProcessorInfo.SupportedArchitectures | index("arm64") then "arm64" else "amd64" end),
         "karpenter.k8s.aws/instance-hypervisor": .Hypervisor,
         "karpenter.k8s.aws/instance-cpu-manufacturer": .ProcessorInfo.Manufacturer,
         "karpenter.k8s.aws/instance-gpu-name": .GpuInfo.Gpus[0].Name,
         "karpenter.k8s.aws/instance-local-nvme": (.InstanceStorageInfo | if .NvmeSupport == "unsupported" then null else .TotalSizeInGB end)}
         | map_values(values | tostring | ascii_downcase | gsub(" "; "-")))}]}' types.json > types.yaml
