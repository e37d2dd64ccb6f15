package kairos

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/version"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // Cluster API still serves it
	bootstrapv1beta2 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/kubelet"
)

const cloudConfigHeader = "#cloud-config"

// header matches the comment that Kairos requires in the first ten lines of a config.
var header = regexp.MustCompile(`^(.*\n){0,9}#(cloud|kairos|node)-config[ \t]*\n`)

func withHeader(text []byte) []byte {
	if header.Match(text) {
		return text
	}
	return append([]byte(cloudConfigHeader+"\n"), text...)
}

// argsShape says whether kubeletExtraArgs must be a map or a list, and why.
type argsShape struct {
	isMap       bool
	reason, fix string
}

// mergeSpec edits a KubeadmConfigSpec.
func mergeSpec(spec baseconfig.Value, format Format, r bootstrap.Registration) (changed bool, err error) {
	fields := reflect.TypeFor[bootstrapv1beta2.KubeadmConfigSpec]()
	want := argsShape{reason: "in Cluster API's v1beta2", fix: "convert it, or use the format " + string(FormatCAPIV1Beta1)}
	if format == FormatCAPIV1Beta1 {
		fields = reflect.TypeFor[bootstrapv1beta1.KubeadmConfigSpec]()
		want = argsShape{isMap: true, reason: "in Cluster API's v1beta1", fix: "convert it, or use the format " + string(FormatCAPIV1Beta2)}
	}
	// Given some other document, Merge would add a section that nothing reads.
	for name, value := range spec.Entries() {
		if slices.ContainsFunc(reflect.VisibleFields(fields), func(field reflect.StructField) bool {
			tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return tag == name
		}) {
			continue
		}
		fix := "give the spec.template.spec of a KubeadmConfigTemplate"
		if spec.Get("cluster", "config").Node != nil || spec.Get("cluster", "role").Node != nil {
			fix = "for a Kairos config, use the format " + string(FormatCloudConfig)
		}
		return false, value.Errorf(fix, "this is not a field of a KubeadmConfigSpec in the format %s", format)
	}
	return mergeJoin(spec, format, want, r)
}

// mergeCloudConfig edits the YAML inside the string cluster.config.
func mergeCloudConfig(root baseconfig.Value, format Format, r bootstrap.Registration) (changed bool, err error) {
	text, err := root.Lookup("cluster", "config")
	if err != nil {
		return false, err
	}
	cluster := root.Get("cluster")
	if cluster.IsNull() {
		return false, cluster.Errorf("give the node's whole cloud-config",
			"this is not a config for provider-kubeadm: it has no cluster section")
	}
	if role := cluster.Get("role"); !role.IsNull() && role.Scalar() != "worker" {
		return false, role.Errorf("give a worker's config",
			"the role is not worker, and other roles ignore the join configuration or lose their default taint to it")
	}
	if text.IsMap() {
		return false, text.Errorf(`write "config: |"`, "provider-kubeadm takes a string of YAML here, not a map")
	}
	file, err := baseconfig.ParseEmbedded(text)
	if err != nil {
		return false, err
	}
	config, err := file.Only()
	if err != nil {
		return false, err
	}
	if config.Field == "" {
		config.Place = text.Place
	}
	if own := config.Get("kubeletConfiguration", "registerWithTaints"); len(own.Items()) > 0 && len(r.Taints()) > 0 {
		return false, own.Errorf("move them to "+nodeRegistrationField+".taints",
			"kubeadm passes the pool's taints as a flag, which would replace these")
	}

	versionField, err := config.Lookup("clusterConfiguration", "kubernetesVersion")
	if err != nil {
		return false, err
	}
	noVersion := versionField.Errorf("give the node's version in full, such as v1.34.3",
		"provider-kubeadm exits unless this is a Kubernetes version")
	want := argsShape{
		reason: "from Kubernetes 1.31, or provider-kubeadm drops it without an error",
		fix:    "write each argument as {name: ..., value: ...}",
	}
	kubernetes, err := version.ParseSemantic(versionField.Scalar())
	switch {
	case err != nil && !versionField.IsNull():
		return false, noVersion
	case err != nil:
		// Only a fragment that needs no edit can do without a version.
		want.isMap = config.Get("joinConfiguration", "nodeRegistration", "kubeletExtraArgs").IsMap()
	case kubernetes.LessThan(version.MustParseSemantic("1.31.0")):
		want = argsShape{
			isMap:  true,
			reason: "before Kubernetes 1.31, or provider-kubeadm drops it without an error",
			fix:    `write each argument as "name: value"`,
		}
	}
	if changed, err := mergeJoin(config, format, want, r); err != nil || !changed {
		return false, err
	}
	if kubernetes == nil {
		return false, noVersion
	}
	edited, err := file.Bytes()
	if err != nil {
		return false, err
	}
	cluster.Set(baseconfig.Plain("config"), baseconfig.Literal(string(edited)))
	return true, nil
}

// mergeJoin edits the map that holds joinConfiguration.
func mergeJoin(root baseconfig.Value, format Format, want argsShape, r bootstrap.Registration) (changed bool, err error) {
	args, err := root.Lookup("joinConfiguration", "nodeRegistration", "kubeletExtraArgs")
	if err != nil {
		return false, err
	}
	taints, err := root.Lookup("joinConfiguration", "nodeRegistration", "taints")
	if err != nil {
		return false, err
	}
	j := joinConfig{format: format, argsAt: args.Place, taintsAt: taints.Place}
	j.defaultTaint = taints.IsNull() && !root.Get("joinConfiguration", "controlPlane").IsNull()
	if j.args, err = readArgs(args, want); err != nil {
		return false, err
	}
	if j.taints, err = baseconfig.ReadKubeadmTaints(taints); err != nil {
		return false, err
	}
	edit, err := j.plan(r)
	if err != nil || edit.nodeLabels == "" && len(edit.addTaints) == 0 {
		return false, err
	}
	node := root.EnsureMap("joinConfiguration", "nodeRegistration")
	if edit.nodeLabels != "" {
		setNodeLabels(node, want, edit.nodeLabels)
	}
	if ours := r.Taints(); len(ours) > 0 {
		baseconfig.SetTaints(node.EnsureList("taints"), ours)
	}
	return true, nil
}

func readArgs(args baseconfig.Value, want argsShape) ([]baseconfig.Arg, error) {
	switch {
	case args.IsNull():
	case want.isMap && !args.IsMap():
		return nil, args.Errorf(want.fix, "this must be a map %s", want.reason)
	case !want.isMap && !args.IsList():
		return nil, args.Errorf(want.fix, "this must be a list %s", want.reason)
	}
	var read []baseconfig.Arg
	add := func(name string, value baseconfig.Value, at baseconfig.Place) (err error) {
		read = append(read, baseconfig.Arg{Name: name, Value: value.Scalar(), Place: at})
		if isNodeLabels(name) {
			_, err = value.Text(baseconfig.YAML11)
		}
		return err
	}
	for name, value := range args.Entries() {
		if err := add(name, value, value.Place); err != nil {
			return nil, err
		}
	}
	for _, item := range args.Items() {
		name := item.Get("name").Scalar()
		for field := range item.Entries() {
			if field != "name" && field != "value" {
				name = ""
			}
		}
		if name == "" {
			return nil, item.Errorf("write it as {name: ..., value: ...}", "this is not an argument")
		}
		if err := add(name, item.Get("value"), item.Place); err != nil {
			return nil, err
		}
	}
	return read, nil
}

func setNodeLabels(node baseconfig.Value, want argsShape, value string) {
	if want.isMap {
		args := node.EnsureMap("kubeletExtraArgs")
		args.Set(baseconfig.Plain(kubelet.NodeLabels), baseconfig.Quoted(value))
		for i := len(args.Node.Content) - 2; i >= 0; i -= 2 {
			if name := args.Node.Content[i].Value; isNodeLabels(name) && name != kubelet.NodeLabels {
				args.Node.Content = slices.Delete(args.Node.Content, i, i+2)
			}
		}
		return
	}
	args := node.EnsureList("kubeletExtraArgs")
	matches := func(item *yaml.Node) bool { return isNodeLabels(baseconfig.Value{Node: item}.Get("name").Scalar()) }
	arg := baseconfig.Value{Node: baseconfig.Map()}
	if i := slices.IndexFunc(args.Node.Content, matches); i >= 0 {
		arg.Node = args.Node.Content[i]
		args.Node.Content = replaceFirst(args.Node.Content, matches, arg.Node)
	} else {
		args.Append(arg.Node)
	}
	arg.Set(baseconfig.Plain("name"), baseconfig.Quoted(kubelet.NodeLabels))
	arg.Set(baseconfig.Plain("value"), baseconfig.Quoted(value))
}
